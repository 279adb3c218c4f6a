// Timers, and the table through which the host's events reach them and sockets.

const native = require('./native.cjs');

/** Node fires a longer timer at once. */
const LONGEST_MS = 2 ** 31 - 1;

/** @type {Map<number, (kind: string, details: any[]) => void>} */
const listeners = new Map();
let lastHandle = 0;

/** @param {(handle: number) => void} start @param {(kind: string, details: any[]) => void} listener */
function open(start, listener) {
  lastHandle = (lastHandle % 0xffffffff) + 1;
  start(lastHandle);
  listeners.set(lastHandle, listener);
  return lastHandle;
}

/** @param {number} handle */
function close(handle) {
  if (listeners.delete(handle)) native.perform(handle, 'cancel');
}

/** @param {number} handle @param {string} kind @param {unknown[]} details */
function deliver(handle, kind, details) {
  const listener = listeners.get(handle);
  if (kind !== 'connect' && kind !== 'data') listeners.delete(handle);
  if (kind !== 'cancel') listener?.(kind, details);
}

class Timeout {
  #handle = 0;
  /** Its first handle, which stands for it as a number. Each refresh takes a new one. */
  #id = 0;
  #fire;
  #ms;
  #repeats;

  /** @param {Function} callback @param {number} ms @param {unknown[]} values @param {boolean} repeats */
  constructor(callback, ms, values, repeats) {
    if (typeof callback !== 'function') throw new TypeError('The "callback" argument must be of type function');
    this.#fire = () => callback.apply(this, values);
    this.#ms = ms;
    this.#repeats = repeats;
    this.refresh();
  }

  refresh() {
    this.close();
    const tick = () => {
      if (this.#repeats) this.refresh();
      this.#fire();
    };
    this.#handle = open((handle) => native.perform(handle, 'timer', this.#ms), tick);
    this.#id ||= this.#handle;
    tick.timerId = this.#id;
    return this;
  }

  close() {
    close(this.#handle);
    return this;
  }

  // No timer keeps the server alive, so there is nothing for these to change.
  ref() {
    return this;
  }

  unref() {
    return this;
  }

  [Symbol.toPrimitive]() {
    return this.#id;
  }
}

/** @param {unknown} ms */
const pause = (ms) => (Number(ms) >= 1 && Number(ms) <= LONGEST_MS ? Math.trunc(Number(ms)) : 1);

/** @param {Function} callback @param {unknown} [ms] @param {unknown[]} values */
const setTimeout = (callback, ms, ...values) => new Timeout(callback, pause(ms), values, false);
/** @param {Function} callback @param {unknown} [ms] @param {unknown[]} values */
const setInterval = (callback, ms, ...values) => new Timeout(callback, pause(ms), values, true);
/** @param {Function} callback @param {unknown[]} values */
const setImmediate = (callback, ...values) => new Timeout(callback, 0, values, false);

/** @param {unknown} timer */
function clearTimeout(timer) {
  if (timer instanceof Timeout) timer.close();
  if (typeof timer !== 'number' && typeof timer !== 'string') return;
  for (const [handle, listener] of listeners) {
    if (Reflect.get(listener, 'timerId') === Number(timer)) return close(handle);
  }
}

const promises = {
  /** @param {number} [ms] @param {unknown} [value] */
  setTimeout: (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value)),
  /** @param {unknown} [value] */
  setImmediate: (value) => new Promise((resolve) => setImmediate(resolve, value)),
};
Reflect.set(setTimeout, Symbol.for('nodejs.util.promisify.custom'), promises.setTimeout);
Reflect.set(setImmediate, Symbol.for('nodejs.util.promisify.custom'), promises.setImmediate);

/**
 * Node's callback form of a synchronous function.
 * @param {(...values: any[]) => unknown} work @returns {(...values: any[]) => void}
 */
const withCallback = (work) => (...values) => {
  const callback = values.pop();
  try {
    setImmediate(callback, null, work(...values));
  } catch (error) {
    setImmediate(callback, error);
  }
};

module.exports = {
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval: clearTimeout,
  clearImmediate: clearTimeout,
  promises,
  open,
  close,
  deliver,
  withCallback,
};
