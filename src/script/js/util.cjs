// Node's util.

const { format, inspect } = require('./inspect.cjs');
const { TextDecoder, TextEncoder } = require('./text.cjs');

const CUSTOM = Symbol.for('nodejs.util.promisify.custom');

/** @param {any} original */
function promisify(original) {
  if (typeof original !== 'function') throw new TypeError('The "original" argument must be of type function');
  /** @this {unknown} @param {unknown[]} values */
  function promised(...values) {
    return new Promise((resolve, reject) => {
      /** @param {unknown} error @param {unknown} value */
      const callback = (error, value) => (error ? reject(error) : resolve(value));
      original.call(this, ...values, callback);
    });
  }
  return original[CUSTOM] ?? promised;
}
promisify.custom = CUSTOM;

/** @param {any} child @param {Function} parent */
function inherits(child, parent) {
  child.super_ = parent;
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

/** @param {any} left @param {any} right @param {boolean} strict @returns {boolean} */
function isDeepEqual(left, right, strict) {
  if (typeof left !== 'object' || typeof right !== 'object' || left === null || right === null) {
    return Object.is(left, right) || (!strict && left == right);
  }
  if (strict && Object.getPrototypeOf(left) !== Object.getPrototypeOf(right)) return false;
  if (Array.isArray(left) !== Array.isArray(right)) return false;
  if (left instanceof Date) return Number(left) === Number(right);
  if (left instanceof RegExp || left instanceof Error) return String(left) === String(right);
  if (left instanceof Map || left instanceof Set) {
    const others = left.size === right.size ? [...right] : null;
    return others !== null && [...left].every((item) => others.some((other) => isDeepEqual(item, other, strict)));
  }
  const keys = Object.keys(left);
  return (
    keys.length === Object.keys(right).length &&
    keys.every((key) => Object.hasOwn(right, key) && isDeepEqual(left[key], right[key], strict))
  );
}

/** @param {Function} type @returns {(value: unknown) => boolean} */
const is = (type) => (value) => value instanceof type;

module.exports = {
  format,
  inspect,
  promisify,
  inherits,
  isDeepEqual,
  /** @param {unknown} left @param {unknown} right */
  isDeepStrictEqual: (left, right) => isDeepEqual(left, right, true),
  /** @param {Function} original */
  deprecate: (original) => original,
  debuglog: () => Reflect.get(globalThis, 'logger').debug,
  isArray: Array.isArray,
  types: {
    isDate: is(Date),
    isRegExp: is(RegExp),
    isMap: is(Map),
    isSet: is(Set),
    isPromise: is(Promise),
    isNativeError: is(Error),
    isArrayBuffer: is(ArrayBuffer),
    isUint8Array: is(Uint8Array),
    isTypedArray: is(Object.getPrototypeOf(Uint8Array)),
  },
  TextDecoder,
  TextEncoder,
};
