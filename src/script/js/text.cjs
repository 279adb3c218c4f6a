// TextEncoder and TextDecoder.

const native = require('./native.cjs');
const { unfinished } = require('./string_decoder.cjs');
const { Buffer, toBuffer } = require('./buffer.cjs');

class TextEncoder {
  encoding = 'utf-8';

  encode(text = '') {
    return native.encodeUtf8(text);
  }
}

class TextDecoder {
  /** In a stream: the bytes to decode again with the next piece, and how much text they have given. */
  #held = Buffer.alloc(0);
  #given = 0;
  #hasBegun = false;

  /** @param {string} [label] @param {{fatal?: boolean, ignoreBOM?: boolean}} [options] */
  constructor(label = 'utf-8', options = {}) {
    this.encoding = native.encodingName(label);
    this.fatal = Boolean(options.fatal);
    this.ignoreBOM = Boolean(options.ignoreBOM);
  }

  /** @param {unknown} [data] @param {{stream?: boolean}} [options] */
  decode(data = new Uint8Array(), options = {}) {
    const bytes = Buffer.concat([this.#held, toBuffer(data)]);
    const [given, hasBegun] = [this.#given, this.#hasBegun];
    [this.#held, this.#given, this.#hasBegun] = [Buffer.alloc(0), 0, false];
    const whole = native.decodePiece(bytes, this.encoding, this.fatal, !options.stream);
    if (whole === undefined) {
      const error = new TypeError(`The encoded data was not valid for encoding ${this.encoding}`);
      throw Object.assign(error, { code: 'ERR_ENCODING_INVALID_ENCODED_DATA' });
    }
    if (options.stream) {
      this.#hasBegun = hasBegun || whole !== '';
      // Only in UTF-8 can the start of the last character be found from the end.
      this.#held = this.encoding === 'utf-8' ? bytes.subarray(bytes.length - unfinished(bytes, 'utf8')) : bytes;
      this.#given = native.decodePiece(this.#held, this.encoding, false, false)?.length ?? 0;
    }
    const text = whole.slice(given);
    return hasBegun || this.ignoreBOM ? text : text.replace(/^\ufeff/, '');
  }
}

module.exports = { TextEncoder, TextDecoder };
