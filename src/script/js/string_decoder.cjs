// Decodes text that arrives in pieces, holding back a character that is cut in two.

const { Buffer, toBuffer } = require('./buffer.cjs');

/** How many bytes at the end cannot be decoded yet. @param {Uint8Array} bytes @param {string} encoding */
function unfinished(bytes, encoding) {
  if (encoding.startsWith('base64')) return bytes.length % 3;
  if (encoding === 'utf16le' || encoding === 'ucs2') return bytes.length % 2;
  if (encoding !== 'utf8') return 0;
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    const leadingOnes = Math.clz32(~(bytes[bytes.length - back] << 24));
    if (leadingOnes !== 1) return leadingOnes > back ? back : 0;
  }
  return 0;
}

class StringDecoder {
  #held = Buffer.alloc(0);

  /** @param {string} [encoding] */
  constructor(encoding) {
    this.encoding = (encoding || 'utf8').toLowerCase().replace('-', '');
  }

  /** @param {unknown} data @returns {string} */
  write(data) {
    if (typeof data === 'string') return data;
    const bytes = Buffer.concat([this.#held, toBuffer(data)]);
    const ready = bytes.length - unfinished(bytes, this.encoding);
    this.#held = bytes.subarray(ready);
    return bytes.toString(this.encoding, 0, ready);
  }

  /** @param {unknown} [data] @returns {string} */
  end(data = '') {
    const text = this.write(data) + this.#held.toString(this.encoding);
    this.#held = Buffer.alloc(0);
    return text;
  }
}

module.exports = { StringDecoder };
