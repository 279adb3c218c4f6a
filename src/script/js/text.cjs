// TextEncoder and TextDecoder.

const native = require('./native.cjs');
const { toBuffer } = require('./buffer.cjs');

class TextEncoder {
  encoding = 'utf-8';

  encode(text = '') {
    return native.encodeUtf8(text);
  }
}

class TextDecoder {
  #decode;

  /** @param {string} [label] @param {{fatal?: boolean, ignoreBOM?: boolean}} [options] */
  constructor(label = 'utf-8', options) {
    this.encoding = native.encodingName(label);
    this.fatal = Boolean(options?.fatal);
    this.ignoreBOM = Boolean(options?.ignoreBOM);
    this.#decode = native.decoder(label, this.fatal, this.ignoreBOM);
  }

  /** @param {unknown} [data] @param {{stream?: boolean}} [options] */
  decode(data = new Uint8Array(), options) {
    const text = this.#decode(toBuffer(data), !options?.stream);
    if (text !== undefined) return text;
    const error = new TypeError(`The encoded data was not valid for encoding ${this.encoding}`);
    throw Object.assign(error, { code: 'ERR_ENCODING_INVALID_ENCODED_DATA' });
  }
}

module.exports = { TextEncoder, TextDecoder };
