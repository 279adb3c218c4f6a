// Runs in every engine, so it only declares things. All else is loaded when a script first uses it.

/** Each global: its file, then the export to take, unless it is the whole module. */
const GLOBALS = {
  console: ['console'],
  process: ['process'],
  crypto: ['crypto', 'webcrypto'],
  Buffer: ['buffer', 'Buffer'],
  URL: ['url', 'URL'],
  URLSearchParams: ['url', 'URLSearchParams'],
  TextEncoder: ['text', 'TextEncoder'],
  TextDecoder: ['text', 'TextDecoder'],
  AbortController: ['abort', 'AbortController'],
  AbortSignal: ['abort', 'AbortSignal'],
  fetch: ['fetch', 'fetch'],
  Headers: ['fetch', 'Headers'],
  Request: ['fetch', 'Request'],
  Response: ['fetch', 'Response'],
  structuredClone: ['clone', 'structuredClone'],
  setTimeout: ['timers', 'setTimeout'],
  setInterval: ['timers', 'setInterval'],
  setImmediate: ['timers', 'setImmediate'],
  clearTimeout: ['timers', 'clearTimeout'],
  clearInterval: ['timers', 'clearInterval'],
  clearImmediate: ['timers', 'clearImmediate'],
  require: ['loader', 'require'],
  __dirname: ['loader', 'directory'],
  __filename: ['loader', 'filename'],
};

/** Built-in methods, and the functions of `locale.cjs` that replace them. @type {[any, string, string][]} */
const LOCALISED = [
  [Date, 'toLocaleString', 'moment'],
  [Date, 'toLocaleDateString', 'date'],
  [Date, 'toLocaleTimeString', 'time'],
  [Number, 'toLocaleString', 'number'],
  [String, 'localeCompare', 'compare'],
];

/** Names that generic code looks for on any object, without needing them. */
const PROBES = ['__esModule', 'default', 'then', 'toJSON'];

/** Deep enough to find the stub's own line under the frames of a library. */
const STACK_FRAMES = 32;

/** @param {typeof import('./native.cjs')} native */
module.exports = function boot(native) {
  /** @type {Map<string, {exports: any}>} */
  const loaded = new Map([['native', { exports: native }]]);

  /** @param {string} name @returns {any} */
  function load(name) {
    const known = loaded.get(name);
    if (known) return known.exports;
    const file = { exports: {} };
    native.builtIn(name)(file, (path) => load(path.slice('./'.length, -'.cjs'.length)));
    if (native.isNodeModule(name)) noteMissingMembers(name, file.exports);
    loaded.set(name, file);
    return file.exports;
  }

  /**
   * A missing member stays `undefined`, as feature tests need, but an error that follows can name it.
   * @param {string} name @param {object} exported
   */
  function noteMissingMembers(name, exported) {
    const inherited = new Proxy(Object.create(Object.getPrototypeOf(exported)), {
      get(target, key, receiver) {
        if (typeof key === 'string' && !(key in target) && !PROBES.includes(key)) {
          native.noteMissing(`${name}.${key}`);
        }
        return Reflect.get(target, key, receiver);
      },
    });
    Object.setPrototypeOf(exported, inherited);
  }

  for (const [name, [file, member]] of Object.entries(GLOBALS)) {
    /** @param {unknown} value */
    const set = (value) => {
      Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
      return value;
    };
    const get = () => set(member ? load(file)[member] : load(file));
    Object.defineProperty(globalThis, name, { get, set, configurable: true });
  }

  for (const [type, method, name] of LOCALISED) {
    /** @this {unknown} @param {unknown[]} values */
    const value = function (...values) {
      return load('locale')[name](this, ...values);
    };
    Object.defineProperty(type.prototype, method, { value });
  }

  Object.defineProperty(RegExp, 'keepLastMatch', { value: () => void load('last_match') });

  /** @param {number} level @returns {(...values: unknown[]) => void} */
  const writer = (level) => (...values) => {
    if (!native.logs(level)) return;
    const isPlain = values.length === 1 && typeof values[0] === 'string';
    native.log(level, isPlain ? values[0] : load('inspect').format(...values));
  };
  const logger = Object.freeze({ debug: writer(0), info: writer(1), warn: writer(2), error: writer(3) });
  Object.assign(globalThis, { global: globalThis, logger });
  Object.assign(Error, { stackTraceLimit: STACK_FRAMES });

  /** @param {number} call @param {unknown} result @param {unknown} [fallback] */
  function settle(call, result, fallback) {
    Promise.resolve(result)
      .then((value) => {
        // An async function that yields nothing may still call back.
        const answer = fallback ? value || fallback : value;
        if (answer !== undefined) native.finish(call, answer);
      })
      .catch((error) => native.fail(call, error));
  }

  /** @param {string} file @param {string} name @returns {(...values: unknown[]) => unknown} */
  const forward = (file, name) => (...values) => load(file)[name](...values);

  return {
    logger,
    settle,
    /** @param {number} call @returns {(response: any) => void} */
    callbackFor: (call) => (response) => {
      if (typeof response?.then === 'function') settle(call, response);
      else native.finish(call, response);
    },
    /** @param {number} call @param {string} path @param {string} name @param {unknown[]} values */
    callFormatter(call, path, name, values) {
      const formatter = load('loader').require(load('path').resolve(path));
      if (typeof formatter[name] !== 'function') throw new Error(`it exports no function \`${name}\``);
      settle(call, Promise.resolve(formatter[name](...values)).then((value) => value ?? null));
    },
    /** @param {string} text */
    fromBase64: (text) => load('buffer').Buffer.from(text, 'base64'),
    deliver: forward('timers', 'deliver'),
    respondRift: forward('rift', 'respond'),
    renderTemplate: forward('ejs', 'render'),
    packState: forward('clone', 'pack'),
    unpackState: forward('clone', 'unpack'),
    resolveImport: forward('loader', 'resolveImport'),
    importSource: forward('loader', 'importSource'),
    require: forward('loader', 'require'),
  };
};
