// Node's path, for POSIX.

const { cwd } = require('./process.cjs');

/** @param {unknown} path */
function checked(path) {
  if (typeof path !== 'string') throw new TypeError(`The "path" argument must be of type string. Received ${path}`);
  return path;
}

/** @param {string} path */
const isAbsolute = (path) => checked(path).startsWith('/');

/** The names in a path, with `.` and `..` worked out. @param {string} path */
function segments(path) {
  /** @type {string[]} */
  const names = [];
  for (const name of path.split('/')) {
    if (name === '..' && names.length && names.at(-1) !== '..') names.pop();
    else if (name === '..' ? !isAbsolute(path) : name !== '' && name !== '.') names.push(name);
  }
  return names;
}

/** @param {string} path */
function normalize(path) {
  const normal = (isAbsolute(path) ? '/' : '') + segments(path).join('/') || '.';
  return path.endsWith('/') && normal !== '/' ? `${normal}/` : normal;
}

/** @param {string[]} paths */
const join = (...paths) => normalize(paths.filter(checked).join('/'));

/** @param {string[]} paths */
function resolve(...paths) {
  const whole = paths.reduce((base, path) => (isAbsolute(path) ? path : `${base}/${path}`), cwd());
  return `/${segments(whole).join('/')}`;
}

/** @param {string} from @param {string} to */
function relative(from, to) {
  const [up, down] = [segments(resolve(from)), segments(resolve(to))];
  while (up.length && up[0] === down[0]) {
    up.shift();
    down.shift();
  }
  return [...up.fill('..'), ...down].join('/');
}

/** @param {string} path */
function parse(path) {
  const root = isAbsolute(path) ? '/' : '';
  const trimmed = path.replace(/\/+$/, '');
  const slash = trimmed.lastIndexOf('/');
  const base = trimmed.slice(slash + 1);
  const dot = base === '..' ? 0 : base.lastIndexOf('.');
  const name = dot > 0 ? base.slice(0, dot) : base;
  return { root, dir: slash > 0 ? trimmed.slice(0, slash) : root, base, ext: base.slice(name.length), name };
}

/** @param {Partial<ReturnType<typeof parse>>} parts */
function format({ root = '', dir = root, name = '', ext = '', base = name + ext }) {
  return dir === root ? dir + base : `${dir}/${base}`;
}

/** @param {string} path @param {string} [suffix] */
function basename(path, suffix) {
  const { base } = parse(path);
  return suffix && base !== suffix && base.endsWith(suffix) ? base.slice(0, -suffix.length) : base;
}

const posix = {
  sep: '/',
  delimiter: ':',
  isAbsolute,
  normalize,
  join,
  resolve,
  relative,
  parse,
  format,
  basename,
  /** @param {string} path */
  dirname: (path) => parse(path).dir || '.',
  /** @param {string} path */
  extname: (path) => parse(path).ext,
};

module.exports = Object.assign(posix, { posix });
