// Node's EventEmitter. It is a plain function, since older packages call it without `new`.

/** @typedef {Function & {listener?: Function}} Listener */
/** @typedef {string | symbol} Name */

const TABLE = Symbol('listeners');

/** Made on demand, as some subclasses never call the constructor. @param {any} emitter @returns {Map<Name, Listener[]>} */
function table(emitter) {
  if (!Object.hasOwn(emitter, TABLE)) Object.defineProperty(emitter, TABLE, { value: new Map() });
  return emitter[TABLE];
}

/** @param {object} emitter @param {Name} name */
const listenersOf = (emitter, name) => table(emitter).get(name) ?? [];

/** @template {object} T @param {T} emitter @param {Name} name @param {Listener[]} listeners */
function replace(emitter, name, listeners) {
  if (listeners.some((listener) => typeof listener !== 'function')) {
    throw new TypeError('The "listener" argument must be of type function');
  }
  if (listeners.length) table(emitter).set(name, listeners);
  else table(emitter).delete(name);
  return emitter;
}

const methods = {
  /** @param {Name} name @param {Listener} listener */
  addListener(name, listener) {
    return replace(this, name, [...listenersOf(this, name), listener]);
  },
  /** @param {Name} name @param {Listener} listener */
  prependListener(name, listener) {
    return replace(this, name, [listener, ...listenersOf(this, name)]);
  },
  /** @this {any} @param {Name} name @param {Listener} listener */
  once(name, listener) {
    /** @param {unknown[]} values */
    const single = (...values) => {
      this.removeListener(name, single);
      return listener.apply(this, values);
    };
    return this.on(name, Object.assign(single, { listener }));
  },
  /** @param {Name} name @param {Listener} listener */
  removeListener(name, listener) {
    const known = listenersOf(this, name);
    const index = known.findLastIndex((other) => other === listener || other.listener === listener);
    return index < 0 ? this : replace(this, name, known.toSpliced(index, 1));
  },
  /** @param {Name} [name] */
  removeAllListeners(name) {
    if (name === undefined) table(this).clear();
    else table(this).delete(name);
    return this;
  },
  /** @param {Name} name @param {unknown[]} values */
  emit(name, ...values) {
    const listeners = listenersOf(this, name);
    if (name === 'error' && listeners.length === 0) throw values[0];
    for (const listener of listeners) listener.apply(this, values);
    return listeners.length > 0;
  },
  /** @param {Name} name */
  listeners(name) {
    return listenersOf(this, name).map((listener) => listener.listener ?? listener);
  },
  /** @param {Name} name */
  listenerCount(name) {
    return listenersOf(this, name).length;
  },
  eventNames() {
    return [...table(this).keys()];
  },
  // The maximum only ever decides when Node prints a warning.
  setMaxListeners() {
    return this;
  },
};

/** @type {any} */
const EventEmitter = function EventEmitter() {};
Object.assign(EventEmitter.prototype, methods, { on: methods.addListener, off: methods.removeListener });

/** @param {any} emitter @param {Name} name */
const once = (emitter, name) =>
  new Promise((resolve, reject) => {
    emitter.once(name, (/** @type {unknown[]} */ ...values) => resolve(values));
    if (name !== 'error') emitter.once('error', reject);
  });

module.exports = Object.assign(EventEmitter, { EventEmitter, once });
