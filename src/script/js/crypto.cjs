// Node's crypto: hashes, HMAC, RSA signatures and random values.

const native = require('./native.cjs');
const { Buffer, toBuffer, toOutput } = require('./buffer.cjs');
const { withCallback } = require('./timers.cjs');

/** `RSA-SHA256` and `SHA-256` both mean `sha256`. @param {string} name */
const hashName = (name) => name.toLowerCase().replace(/^rsa|-/g, '');

/** Gathers the input, for one native call at the end. */
class Hash {
  /** @type {Uint8Array[]} */
  #pieces = [];
  #finish;

  /** @param {(data: Uint8Array, key: any) => Uint8Array} finish */
  constructor(finish) {
    this.#finish = finish;
  }

  /** @param {unknown} data @param {string} [encoding] */
  update(data, encoding) {
    // A copy, since the caller may reuse its buffer before the end.
    this.#pieces.push(Buffer.from(toBuffer(data, encoding)));
    return this;
  }

  /** @param {string} [encoding] */
  digest(encoding) {
    return this.sign(undefined, encoding);
  }

  /** @param {unknown} key @param {string} [encoding] */
  sign(key, encoding) {
    return toOutput(this.#finish(Buffer.concat(this.#pieces), key), encoding);
  }
}

/** @param {string} name */
const createHash = (name) => new Hash((data) => native.digest(hashName(name), data));

/** @param {string} name @param {unknown} key */
const createHmac = (name, key) => new Hash((data) => native.hmac(hashName(name), data, toBuffer(key)));

/** @param {string} name */
const createSign = (name) =>
  new Hash((data, key) => {
    if (key.padding) throw new Error('Fissure does not provide the signing option `padding`');
    return native.signRsa(hashName(name), data, toBuffer(key.key ?? key));
  });

/** @param {number} size */
const randomBytes = (size) => toBuffer(native.randomBytes(size));

/** @template {ArrayBufferView} T @param {T} target @param {number} [offset] @param {number} [size] */
function randomFillSync(target, offset = 0, size = target.byteLength - offset) {
  toBuffer(target).set(native.randomBytes(size), offset);
  return target;
}

/** @param {number} first @param {number} [second] */
function randomInt(first, second) {
  const [least, above] = second === undefined ? [0, first] : [first, second];
  if (!(above > least)) throw new RangeError('The value of "max" must be greater than "min"');
  // With 128 bits to draw from, the remainder's bias is far below notice.
  return least + Number(BigInt(`0x${native.randomBytes(16).toHex()}`) % BigInt(above - least));
}

/** @param {unknown} secret @param {unknown} salt @param {number} rounds @param {number} length @param {string} name */
const pbkdf2Sync = (secret, salt, rounds, length, name) =>
  toBuffer(native.pbkdf2(hashName(name), toBuffer(secret), toBuffer(salt), rounds, length));

/** @param {unknown} left @param {unknown} right */
function timingSafeEqual(left, right) {
  const [ours, theirs] = [toBuffer(left), toBuffer(right)];
  if (ours.length !== theirs.length) throw new RangeError('Input buffers must have the same byte length');
  let difference = 0;
  for (let at = 0; at < ours.length; at++) difference |= ours[at] ^ theirs[at];
  return difference === 0;
}

const webcrypto = { randomUUID: () => native.randomUuid(), getRandomValues: randomFillSync };

module.exports = {
  createHash,
  createHmac,
  createSign,
  /** @param {string} name @param {unknown} data @param {string} [encoding] */
  hash: (name, data, encoding = 'hex') => createHash(name).update(data).digest(encoding),
  /** @param {string} name @param {unknown} data @param {unknown} key */
  sign: (name, data, key) => createSign(name).update(data).sign(key),
  getHashes: () => ['md5', 'sha1', 'sha256', 'sha384', 'sha512'],
  /** @param {number} size @param {Function} [callback] */
  randomBytes: (size, callback) => (callback ? withCallback(randomBytes)(size, callback) : randomBytes(size)),
  randomFillSync,
  randomInt,
  pbkdf2Sync,
  pbkdf2: withCallback(pbkdf2Sync),
  timingSafeEqual,
  webcrypto,
  ...webcrypto,
};
