// The parts of Node's process object that describe it. A script cannot end or signal the server.

const native = require('./native.cjs');

const { env, cwd, pid, platform, arch } = native.process();
const { performance, logger } = /** @type {any} */ (globalThis);

/** @param {[number, number]} [since] */
function hrtime([seconds, nanoseconds] = [0, 0]) {
  const elapsed = Math.round(performance.now() * 1e6) - seconds * 1e9 - nanoseconds;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}
hrtime.bigint = () => BigInt(Math.round(performance.now() * 1e6));

/** @param {(text: string) => void} log */
const output = (log) => ({
  isTTY: false,
  /** @param {unknown} text */
  write(text) {
    log(String(text).replace(/\n$/, ''));
    return true;
  },
});

module.exports = {
  env,
  pid,
  platform,
  arch,
  argv: ['fissure'],
  // Packages choose their code by this, and the API here follows that release.
  version: 'v20.0.0',
  versions: { node: '20.0.0' },
  cwd: () => cwd,
  hrtime,
  uptime: () => performance.now() / 1000,
  /** @param {Function} callback @param {unknown[]} values */
  nextTick: (callback, ...values) => void Promise.resolve().then(() => callback(...values)),
  emitWarning: logger.warn,
  stdout: output(logger.info),
  stderr: output(logger.error),
};
