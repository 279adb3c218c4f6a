// TextEncoder and TextDecoder.

const native = require('./native.cjs');
const { StringDecoder } = require('./string_decoder.cjs');
const { toBuffer } = require('./buffer.cjs');

class TextEncoder {
  encoding = 'utf-8';

  encode(text = '') {
    return native.encodeUtf8(text);
  }
}

class TextDecoder {
  #pieces = new StringDecoder();

  constructor(label = 'utf-8') {
    this.encoding = label.toLowerCase().replace('utf8', 'utf-8');
  }

  /** @param {unknown} [data] @param {{stream?: boolean}} [options] */
  decode(data = new Uint8Array(), options = {}) {
    if (this.encoding !== 'utf-8') return native.decodeText(toBuffer(data), this.encoding);
    return (options.stream ? this.#pieces.write(data) : this.#pieces.end(data)).replace(/^\ufeff/, '');
  }
}

module.exports = { TextEncoder, TextDecoder };
