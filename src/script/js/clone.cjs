// Deep copies: structuredClone, and the text in which `state` moves to another engine.

/** @param {any} value @param {Map<object, unknown>} copies @returns {any} */
function copy(value, copies) {
  if (typeof value === 'function' || typeof value === 'symbol') throw new TypeError(`a ${typeof value} could not be cloned`);
  if (typeof value !== 'object' || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  if (value instanceof Date) return new Date(value);
  if (value instanceof RegExp) return new RegExp(value);
  if (value instanceof Error) return new Error(value.message);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (ArrayBuffer.isView(value)) return Reflect.construct(value.constructor, [value]);

  /** @type {any} */
  const clone = value instanceof Map ? new Map() : value instanceof Set ? new Set() : Array.isArray(value) ? [] : {};
  copies.set(value, clone);
  if (value instanceof Map) value.forEach((item, key) => clone.set(copy(key, copies), copy(item, copies)));
  else if (value instanceof Set) value.forEach((item) => clone.add(copy(item, copies)));
  else for (const key of Object.keys(value)) clone[key] = copy(value[key], copies);
  return clone;
}

/** @param {unknown} value */
const structuredClone = (value) => copy(value, new Map());

/** Marks what JSON has no form for. A script's own keys are most unlikely to hold a NUL. */
const TAG = '\0type';

/** @type {Record<string, (value: any) => unknown>} */
const REVIVERS = {
  Map: (entries) => new Map(entries),
  Set: (items) => new Set(items),
  Date: (ms) => new Date(ms),
  BigInt: (digits) => BigInt(digits),
  Buffer: (bytes) => require('./buffer.cjs').Buffer.from(bytes),
};

/** @param {unknown[]} states */
function pack(...states) {
  return JSON.stringify(states, /** @this {any} */ function (key, json) {
    const value = this[key];
    if (typeof value === 'function') {
      Reflect.get(globalThis, 'logger').warn(`the function \`${key}\` in state was lost when an edit moved the state`);
    }
    if (typeof value === 'bigint') return { [TAG]: 'BigInt', value: String(value) };
    if (value instanceof Date) return { [TAG]: 'Date', value: Number(value) };
    if (value instanceof Map) return { [TAG]: 'Map', value: [...value] };
    if (value instanceof Set) return { [TAG]: 'Set', value: [...value] };
    return value instanceof Uint8Array ? { [TAG]: 'Buffer', value: [...value] } : json;
  });
}

/** @param {string} text */
const unpack = (text) => JSON.parse(text, (_, json) => (json?.[TAG] ? REVIVERS[json[TAG]](json.value) : json));

module.exports = { structuredClone, pack, unpack };
