// Node's fs, for whole files. Each function has its synchronous, callback and promise form.

const native = require('./native.cjs');
const { toBuffer, toOutput } = require('./buffer.cjs');
const { setImmediate, withCallback } = require('./timers.cjs');

/** @typedef {string | {encoding?: string | null, flag?: string} | null} Options */

/** @param {any} path */
function pathOf(path) {
  if (path?.protocol === 'file:') return decodeURIComponent(path.pathname);
  if (typeof path === 'string' || path instanceof Uint8Array) return String(path);
  throw new TypeError(`The "path" argument must be of type string. Received ${path}`);
}

/** @param {Options} [options] */
const settings = (options) => (typeof options === 'string' ? { encoding: options } : (options ?? {}));

/** @param {unknown} path */
function existsSync(path) {
  try {
    return Boolean(native.file('stat', pathOf(path)));
  } catch {
    return false;
  }
}

/** @param {unknown} path @param {{throwIfNoEntry?: boolean}} [options] */
function stat(path, options) {
  if (options?.throwIfNoEntry === false && !existsSync(path)) return undefined;
  const { size, mtimeMs, kind } = native.file('stat', pathOf(path));
  return { size, mtimeMs, mtime: new Date(mtimeMs), isFile: () => kind === 'file', isDirectory: () => kind === 'directory' };
}

/** @param {unknown} path @param {unknown} data @param {Options} options @param {string} usualFlag */
function write(path, data, options, usualFlag) {
  const { encoding, flag = usualFlag } = settings(options);
  if (!/^[wa]\+?$/.test(flag)) throw new Error(`Fissure does not provide the file flag \`${flag}\``);
  native.file(flag[0] === 'a' ? 'append' : 'write', pathOf(path), toBuffer(data, encoding ?? undefined));
}

/** @param {unknown} path @param {{recursive?: boolean, force?: boolean}} [options] */
function rm(path, { recursive = false, force = false } = {}) {
  if (!force || existsSync(path)) native.file('rm', pathOf(path), recursive);
}

/** @type {Record<string, (...values: any[]) => unknown>} */
const FUNCTIONS = {
  readFile: (path, options) => toOutput(native.file('open', pathOf(path)), settings(options).encoding),
  writeFile: (path, data, options) => write(path, data, options, 'w'),
  appendFile: (path, data, options) => write(path, data, options, 'a'),
  copyFile: (from, to) => native.file('write', pathOf(to), native.file('open', pathOf(from))),
  rename: (from, to) => native.file('rename', pathOf(from), pathOf(to)),
  realpath: (path) => native.file('realpath', pathOf(path)),
  access: (path) => void stat(path),
  mkdir: (path, options) => native.file('mkdir', pathOf(path), Boolean(options?.recursive)),
  readdir(path, options) {
    const names = native.file('scandir', pathOf(path));
    return options?.withFileTypes ? names.map((name) => ({ name, ...stat(`${pathOf(path)}/${name}`) })) : names;
  },
  stat,
  lstat: stat,
  rm,
  rmdir: rm,
  unlink: rm,
};

/** @type {Record<string, any>} */
const fs = {
  existsSync,
  /** @param {unknown} path @param {Function} callback */
  exists: (path, callback) => void setImmediate(callback, existsSync(path)),
  constants: { F_OK: 0, R_OK: 4, W_OK: 2, X_OK: 1 },
  promises: {},
};
for (const [name, work] of Object.entries(FUNCTIONS)) {
  fs[`${name}Sync`] = work;
  fs[name] = withCallback(work);
  fs.promises[name] = async (/** @type {unknown[]} */ ...values) => work(...values);
}

module.exports = fs;
