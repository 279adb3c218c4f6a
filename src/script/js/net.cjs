// Outbound TCP, as in Node's net.

const native = require('./native.cjs');
const timers = require('./timers.cjs');
const { toBuffer } = require('./buffer.cjs');
const { Readable } = /** @type {any} */ (require('./stream.cjs'));

/** Takes a trailing callback off an argument list. @param {any[]} values */
const takeCallback = (values) => (typeof values.at(-1) === 'function' ? values.pop() : undefined);

class Socket extends Readable {
  #handle = 0;
  /** @type {ReturnType<typeof timers.setTimeout> | undefined} */
  #idle;
  destroyed = false;

  /** @param {any[]} values Options, or a port and a host; then a listener. */
  connect(...values) {
    const listener = takeCallback(values);
    const options = typeof values[0] === 'object' ? values[0] : { port: values[0], host: values[1] };
    if (listener) this.once('connect', listener);
    if (options.timeout) this.setTimeout(options.timeout);
    this.#handle = timers.open(
      (handle) => native.perform(handle, 'connect', options.host ?? 'localhost', Number(options.port)),
      (kind, [detail]) => this.#receive(kind, detail),
    );
    return this;
  }

  /** @param {string} kind @param {any} detail */
  #receive(kind, detail) {
    this.#idle?.refresh();
    if (kind === 'connect') {
      this.emit('connect');
      this.emit('ready');
    } else if (kind === 'data') {
      this.push(toBuffer(detail));
    } else if (kind === 'end') {
      this.#release();
      this.resume().push(null);
    } else {
      this.destroy(detail);
    }
  }

  #release() {
    this.destroyed = true;
    this.setTimeout(0);
    timers.close(this.#handle);
  }

  /** @param {unknown} data @param {any[]} rest An encoding and a callback, each optional. */
  write(data, ...rest) {
    const callback = takeCallback(rest);
    native.perform(this.#handle, 'write', toBuffer(data, rest[0]));
    if (callback) timers.setImmediate(callback);
    return true;
  }

  /** @param {any[]} values Data, its encoding and a callback, each optional. */
  end(...values) {
    const callback = takeCallback(values);
    if (values[0]) this.write(values[0], values[1]);
    if (!this.destroyed) native.perform(this.#handle, 'end');
    if (callback) timers.setImmediate(callback);
    return this;
  }

  /** @param {Error} [error] */
  destroy(error) {
    if (this.destroyed) return this;
    this.#release();
    if (error) this.emit('error', error);
    this.emit('close', Boolean(error));
    return this;
  }

  /** @param {number} ms @param {Function} [listener] */
  setTimeout(ms, listener) {
    timers.clearTimeout(this.#idle);
    this.#idle = ms ? timers.setTimeout(() => this.emit('timeout'), ms) : undefined;
    return listener ? this.once('timeout', listener) : this;
  }

  // Writes are never delayed, and no socket keeps the server alive.
  setNoDelay() {
    return this;
  }

  unref() {
    return this;
  }
}

/** @param {unknown[]} values */
const connect = (...values) => new Socket().connect(...values);

module.exports = { Socket, connect, createConnection: connect, takeCallback };
