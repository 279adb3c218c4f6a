// The console writes to the server's log, like `logger`.

const { debug, info, warn, error } = Reflect.get(globalThis, 'logger');

/** @type {Map<string, number>} */
const started = new Map();

module.exports = {
  log: info,
  info,
  debug,
  warn,
  error,
  trace: error,
  table: info,
  /** @param {unknown} value @param {object} [options] */
  dir: (value, options) => info(require('./inspect.cjs').inspect(value, options)),
  /** @param {unknown} holds @param {unknown[]} values */
  assert: (holds, ...values) => (holds ? undefined : error('Assertion failed', ...values)),
  time: (label = 'default') => void started.set(label, Date.now()),
  timeEnd(label = 'default') {
    info(`${label}: ${Date.now() - Number(started.get(label))}ms`);
    started.delete(label);
  },
};
