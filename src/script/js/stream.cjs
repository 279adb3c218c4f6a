// The base of Node's streams, and a Readable that is fed with `push`, as sockets and responses are.

const EventEmitter = require('./events.cjs');
const { StringDecoder } = require('./string_decoder.cjs');

/** A plain function, since older packages call it without `new`. @type {any} */
const Stream = function Stream() {};
Object.setPrototypeOf(Stream.prototype, EventEmitter.prototype);

/** @this {any} @param {any} target @param {{end?: boolean}} [options] */
Stream.prototype.pipe = function (target, options) {
  this.on('data', (/** @type {unknown} */ piece) => target.write(piece));
  if (options?.end !== false) this.on('end', () => target.end());
  return target;
};

class Readable extends Stream {
  /** Null marks the end. @type {unknown[]} */
  #queue = [];
  /** Undefined until someone listens or pauses. @type {boolean | undefined} */
  #flowing;
  /** @type {InstanceType<typeof StringDecoder> | undefined} */
  #decoder;

  /** @param {unknown} piece */
  push(piece) {
    this.#queue.push(piece);
    this.#flow();
    return true;
  }

  #flow() {
    while (this.#flowing && this.#queue.length) {
      const piece = this.#queue.shift();
      const data = piece === null ? this.#decoder?.end() : (this.#decoder?.write(piece) ?? piece);
      if (data) this.emit('data', data);
      if (piece === null) {
        this.emit('end');
        this.emit('close');
      }
    }
  }

  /** @param {string} name @param {Function} listener */
  on(name, listener) {
    if (name === 'data' && this.#flowing === undefined) this.resume();
    return super.on(name, listener);
  }

  /** @param {string} name @param {Function} listener */
  addListener(name, listener) {
    return this.on(name, listener);
  }

  /** @param {string} encoding */
  setEncoding(encoding) {
    this.#decoder = new StringDecoder(encoding);
    return this;
  }

  pause() {
    this.#flowing = false;
    return this;
  }

  resume() {
    this.#flowing = true;
    Promise.resolve().then(() => this.#flow());
    return this;
  }

  async *[Symbol.asyncIterator]() {
    /** @type {unknown[]} */
    const pieces = [];
    let [ended, wake] = [false, () => {}];
    this.on('data', (/** @type {unknown} */ piece) => pieces.push(piece) && wake());
    this.on('end', () => {
      ended = true;
      wake();
    });
    while (pieces.length || !ended) {
      if (pieces.length) yield pieces.shift();
      else await new Promise((resolve) => (wake = () => resolve(undefined)));
    }
  }
}

module.exports = Object.assign(Stream, { Stream, Readable });
