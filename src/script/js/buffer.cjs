// Node's Buffer, over the engine's typed arrays.

const native = require('./native.cjs');

/** @typedef {{encode(text: string): Uint8Array<ArrayBuffer>, decode(bytes: Uint8Array): string}} Codec */

/** Few enough to pass as arguments. */
const CHARS_PER_CALL = 8192;

/** @param {Uint8Array | Uint16Array} codes */
function fromCharCodes(codes) {
  let text = '';
  for (let at = 0; at < codes.length; at += CHARS_PER_CALL) {
    text += Reflect.apply(String.fromCharCode, null, codes.subarray(at, at + CHARS_PER_CALL));
  }
  return text;
}

/** @param {string} text */
const charCodes = (text) => text.split('').map((letter) => letter.charCodeAt(0));

/** Node takes either alphabet, skips other characters and stops at padding. @param {string} text */
function fromBase64(text) {
  const clean = text.split('=', 1)[0].replaceAll('-', '+').replaceAll('_', '/').replace(/[^A-Za-z0-9+/]+/g, '');
  return Uint8Array.fromBase64(clean.length % 4 === 1 ? clean.slice(0, -1) : clean);
}

/** @type {Codec} */
const utf8 = { encode: native.encodeUtf8, decode: native.decodeUtf8 };
/** @type {Codec} */
const latin1 = { encode: (text) => new Uint8Array(charCodes(text)), decode: fromCharCodes };
/** @type {Codec} */
const utf16 = {
  encode: (text) => new Uint8Array(new Uint16Array(charCodes(text)).buffer),
  decode: (bytes) => fromCharCodes(new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1)),
};

/** @type {Map<string, Codec>} */
const CODECS = new Map(
  Object.entries({
    utf8,
    latin1,
    binary: latin1,
    utf16le: utf16,
    ucs2: utf16,
    ascii: { encode: latin1.encode, decode: (bytes) => fromCharCodes(bytes.map((byte) => byte & 0x7f)) },
    base64: { encode: fromBase64, decode: (bytes) => bytes.toBase64() },
    base64url: { encode: fromBase64, decode: (bytes) => bytes.toBase64({ alphabet: 'base64url', omitPadding: true }) },
    hex: {
      encode: (text) => Uint8Array.fromHex(text.slice(0, text.search(/[^0-9a-f]|$/i) & ~1)),
      decode: (bytes) => bytes.toHex(),
    },
  }),
);

/** @param {unknown} name */
const findCodec = (name) => CODECS.get(String(name).toLowerCase().replace('-', ''));

/** @param {unknown} [name] */
function codec(name) {
  const found = name ? findCodec(name) : utf8;
  if (!found) throw new TypeError(`Unknown encoding: ${name}`);
  return found;
}

/** Typed loosely, because Buffer changes the signatures of several inherited methods. @type {any} */
const Bytes = Uint8Array;

class Buffer extends Bytes {
  /** @param {any} value @param {any} [offset] Or an encoding. @param {number} [length] */
  constructor(value, offset, length) {
    if (typeof value === 'string') super(codec(offset).encode(value).buffer);
    else super(value, offset, length);
  }

  /** @param {any} value @param {any} [offset] @param {number} [length] @returns {any} */
  static from(value, offset, length) {
    if (typeof value !== 'string' && (typeof value !== 'object' || value === null)) {
      throw new TypeError(`The first argument must be a string, Buffer, ArrayBuffer or Array. Received ${value}`);
    }
    if (value.type === 'Buffer') return new Buffer(value.data);
    if (typeof value !== 'string' && !('length' in value || 'byteLength' in value)) {
      throw new TypeError('The first argument must be a string, Buffer, ArrayBuffer or Array. Received an object');
    }
    return new Buffer(value, offset, length);
  }

  /** @param {number} size @param {unknown} [fill] @param {string} [encoding] @returns {any} */
  static alloc(size, fill, encoding) {
    return fill === undefined ? new Buffer(size) : new Buffer(size).fill(fill, encoding);
  }

  /** @param {number} size */
  static allocUnsafe(size) {
    return new Buffer(size);
  }

  /** @param {unknown} value */
  static isBuffer(value) {
    return value instanceof Buffer;
  }

  /** @param {unknown} name */
  static isEncoding(name) {
    return findCodec(name) !== undefined;
  }

  /** @param {any} value @param {string} [encoding] @returns {number} */
  static byteLength(value, encoding) {
    return (typeof value === 'string' ? codec(encoding).encode(value) : value).byteLength;
  }

  /** @param {Uint8Array[]} list @param {number} [length] @returns {any} */
  static concat(list, length = list.reduce((sum, piece) => sum + piece.length, 0)) {
    const whole = new Buffer(length);
    let at = 0;
    for (const piece of list) {
      if (!(piece instanceof Uint8Array)) throw new TypeError('Buffer.concat takes only buffers');
      at += Buffer.prototype.copy.call(piece, whole, at);
    }
    return whole;
  }

  /** @param {any} left @param {any} right */
  static compare(left, right) {
    const shared = Math.min(left.length, right.length);
    for (let at = 0; at < shared; at++) {
      if (left[at] !== right[at]) return Math.sign(left[at] - right[at]);
    }
    return Math.sign(left.length - right.length);
  }

  /** @param {string} [encoding] @param {number} [start] @param {number} [end] */
  toString(encoding, start = 0, end = this.length) {
    return codec(encoding).decode(this.subarray(Math.max(start, 0), Math.max(end, 0)));
  }

  toJSON() {
    return { type: 'Buffer', data: Array.from(/** @type {any} */ (this)) };
  }

  /** @param {Uint8Array} other */
  equals(other) {
    return Buffer.compare(this, other) === 0;
  }

  /** @param {Uint8Array} other */
  compare(other) {
    return Buffer.compare(this, other);
  }

  /** @param {number} [start] @param {number} [end] */
  slice(start, end) {
    return this.subarray(start, end);
  }

  /** @param {any} target @param {number} [at] @param {number} [start] @param {number} [end] */
  copy(target, at = 0, start = 0, end = this.length) {
    const piece = this.subarray(start, Math.min(end, start + Math.max(target.length - at, 0)));
    if (piece.length) target.set(piece, at);
    return piece.length;
  }

  /** @param {string} text @param {any[]} rest An offset, a length and an encoding, each optional. */
  write(text, ...rest) {
    const encoding = typeof rest.at(-1) === 'string' ? rest.pop() : undefined;
    return new Buffer(text, encoding).copy(this, rest[0], 0, rest[1]);
  }

  /** @param {any} value @param {any[]} rest A start, an end and an encoding, each optional. */
  fill(value, ...rest) {
    const encoding = typeof rest.at(-1) === 'string' ? rest.pop() : undefined;
    if (typeof value === 'number') return super.fill(value, ...rest);
    const [pattern, range] = [new Buffer(value, encoding), this.subarray(...rest)];
    for (let at = 0; at < range.length; at++) range[at] = pattern[at % pattern.length];
    return this;
  }

  /** @param {any} value @param {any} [start] @param {string} [encoding] @returns {number} */
  indexOf(value, start, encoding) {
    if (typeof start === 'string') return this.indexOf(value, 0, start);
    if (typeof value === 'number') return super.indexOf(value & 0xff, start);
    return this.toString('latin1').indexOf(needle(value, encoding), start < 0 ? this.length + start : start);
  }

  /** @param {any} value @param {number} [start] @param {string} [encoding] @returns {number} */
  lastIndexOf(value, start = this.length, encoding) {
    if (typeof value === 'number') return super.lastIndexOf(value & 0xff, start);
    return this.toString('latin1').lastIndexOf(needle(value, encoding), start < 0 ? this.length + start : start);
  }

  /** @param {any} value @param {any} [start] @param {string} [encoding] */
  includes(value, start, encoding) {
    return this.indexOf(value, start, encoding) !== -1;
  }
}

/** @param {any} value @param {string} [encoding] */
const needle = (value, encoding) => new Buffer(value, encoding).toString('latin1');

/** @param {string} name @param {Function} value */
function addMethod(name, value) {
  for (const spelling of [name, name.replace('UInt', 'Uint')]) {
    Object.defineProperty(Buffer.prototype, spelling, { value, writable: true, configurable: true });
  }
}

/** @param {Buffer} buffer @param {number} at @param {number} size @returns {any} */
function view(buffer, at, size) {
  if (!(at >= 0 && at + size <= buffer.length)) {
    throw new RangeError(`The value of "offset" is out of range. It must be >= 0 and <= ${buffer.length - size}`);
  }
  return new DataView(buffer.buffer, buffer.byteOffset + at, size);
}

/** @param {number | bigint} value @param {number} size @param {boolean} signed */
function checkRange(value, size, signed) {
  const span = 1n << BigInt(size * 8);
  const least = signed ? -span / 2n : 0n;
  if (value < least || value >= least + span) throw new RangeError(`The value of "value" is out of range: ${value}`);
}

/** @param {string} name Node's name for the type. @param {string} type DataView's. @param {boolean} little */
function addFixedWidth(name, type, little) {
  const size = Number(type.replace(/\D/g, '')) / 8;
  addMethod(`read${name}`, /** @this {Buffer} */ function (at = 0) {
    return view(this, at, size)[`get${type}`](0, little);
  });
  addMethod(`write${name}`, /** @this {Buffer} @param {number} value */ function (value, at = 0) {
    if (!type.startsWith('Float')) checkRange(value, size, type.includes('Int'));
    view(this, at, size)[`set${type}`](0, value, little);
    return at + size;
  });
}

/** @param {string} name @param {boolean} signed @param {boolean} little */
function addAnyWidth(name, signed, little) {
  /** @param {number} index @param {number} size */
  const shift = (index, size) => BigInt(8 * (little ? index : size - 1 - index));
  addMethod(`read${name}`, /** @this {Buffer} @param {number} at @param {number} size */ function (at, size) {
    const bytes = view(this, at, size);
    let value = 0n;
    for (let index = 0; index < size; index++) value |= BigInt(bytes.getUint8(index)) << shift(index, size);
    return Number(signed ? BigInt.asIntN(size * 8, value) : value);
  });
  /** @this {Buffer} @param {number} value @param {number} at @param {number} size */
  function write(value, at, size) {
    checkRange(value, size, signed);
    const bytes = view(this, at, size);
    for (let index = 0; index < size; index++) bytes.setUint8(index, Number(BigInt(value) >> shift(index, size)));
    return at + size;
  }
  addMethod(`write${name}`, write);
}

addFixedWidth('Int8', 'Int8', false);
addFixedWidth('UInt8', 'Uint8', false);
for (const order of ['LE', 'BE']) {
  for (const name of ['Int16', 'UInt16', 'Int32', 'UInt32', 'BigInt64', 'BigUInt64']) {
    addFixedWidth(name + order, name.replace('UInt', 'Uint'), order === 'LE');
  }
  addFixedWidth(`Float${order}`, 'Float32', order === 'LE');
  addFixedWidth(`Double${order}`, 'Float64', order === 'LE');
  addAnyWidth(`Int${order}`, true, order === 'LE');
  addAnyWidth(`UInt${order}`, false, order === 'LE');
}

// Packages such as safe-buffer copy Buffer's functions with for...in, and call it without `new`.
for (const name of Object.getOwnPropertyNames(Buffer)) {
  if (typeof Reflect.get(Buffer, name) === 'function') Object.defineProperty(Buffer, name, { enumerable: true });
}
const CallableBuffer = new Proxy(Buffer, { apply: (_, __, [value, offset, length]) => new Buffer(value, offset, length) });
Object.assign(Buffer, { allocUnsafeSlow: Buffer.allocUnsafe });
Object.defineProperty(Buffer.prototype, 'constructor', { value: CallableBuffer });

/** The bytes of a string or of any view, shared where possible. @param {any} data @param {string} [encoding] */
function toBuffer(data, encoding) {
  if (ArrayBuffer.isView(data)) return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  if (typeof data === 'string' || data instanceof ArrayBuffer) return Buffer.from(data, encoding);
  throw new TypeError(`The data must be a string, Buffer or typed array. Received ${typeof data}`);
}

/** A buffer, or text if an encoding is given. @param {Uint8Array} bytes @param {string | null} [encoding] */
const toOutput = (bytes, encoding) =>
  encoding && encoding !== 'buffer' ? codec(encoding).decode(bytes) : toBuffer(bytes);

module.exports = { Buffer: CallableBuffer, toBuffer, toOutput };
