// AbortController, for cancelling a fetch.

const { setTimeout } = require('./timers.cjs');

const ABORT = Symbol('abort');

class AbortSignal {
  aborted = false;
  /** @type {unknown} */
  reason;
  /** @type {Set<Function>} */
  #listeners = new Set();

  /** @param {number} ms */
  static timeout(ms) {
    const signal = new AbortSignal();
    const reason = Object.assign(new Error('The operation was aborted due to timeout'), { name: 'TimeoutError' });
    setTimeout(() => signal[ABORT](reason), ms);
    return signal;
  }

  /** @param {string} type @param {Function} listener */
  addEventListener(type, listener) {
    if (type === 'abort') this.#listeners.add(listener);
  }

  /** @param {string} type @param {Function} listener */
  removeEventListener(type, listener) {
    if (type === 'abort') this.#listeners.delete(listener);
  }

  throwIfAborted() {
    if (this.aborted) throw this.reason;
  }

  /** @param {unknown} reason */
  [ABORT](reason) {
    if (this.aborted) return;
    Object.assign(this, { aborted: true, reason });
    for (const listener of this.#listeners) listener({ type: 'abort', target: this });
  }
}

class AbortController {
  signal = new AbortSignal();

  abort(reason = Object.assign(new Error('This operation was aborted'), { name: 'AbortError' })) {
    this.signal[ABORT](reason);
  }
}

module.exports = { AbortController, AbortSignal };
