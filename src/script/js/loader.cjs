// Node's require: built-in modules, users' files, JSON, and packages in node_modules.

const native = require('./native.cjs');
const path = require('./path.cjs');
const readText = require('./source.cjs');

/** @typedef {{id: string, filename: string, exports: any, loaded: boolean, require?: Function}} Module */

/** Built-in modules that are part of a file with another name. @type {Record<string, () => unknown>} */
const NESTED = {
  'assert/strict': () => require('./assert.cjs').strict,
  'fs/promises': () => require('./fs.cjs').promises,
  'path/posix': () => path,
  'timers/promises': () => require('./timers.cjs').promises,
  https: () => require('./http.cjs').secure,
  perf_hooks: () => ({ performance: Reflect.get(globalThis, 'performance') }),
};

/** @type {Record<string, Module>} */
const cache = Object.create(null);

/** Saves a walk over the disk each time a script runs. @type {Map<string, string>} */
const resolved = new Map();

/** @param {string} file */
function isFile(file) {
  try {
    return native.file('stat', file).kind === 'file';
  } catch {
    return false;
  }
}

/** @param {string} file */
function readJson(file) {
  try {
    return JSON.parse(readText(file));
  } catch (error) {
    throw Object.assign(error, { message: `${file}: ${error.message}` });
  }
}

/** @param {string} directory */
const manifestIn = (directory) => (isFile(`${directory}/package.json`) ? readJson(`${directory}/package.json`) : undefined);

/** A directory and those above it. @param {string} directory @returns {string[]} */
const ancestors = (directory) => (directory === '/' ? ['/'] : [directory, ...ancestors(path.dirname(directory))]);

/** @param {string} base */
const asFile = (base) => ['', '.js', '.json', '.cjs'].map((extension) => base + extension).find(isFile);

/** @param {string} base */
function asFileOrDirectory(base) {
  const file = asFile(base);
  const main = file ? undefined : manifestIn(base)?.main;
  return file ?? (main && (asFile(`${base}/${main}`) ?? asFile(`${base}/${main}/index`))) ?? asFile(`${base}/index`);
}

/** The file that a package's `exports` gives for a subpath. @param {any} target @param {string} subpath @param {string} condition @returns {string | undefined} */
function exported(target, subpath, condition) {
  if (typeof target === 'string' || target === null) return subpath === '.' ? (target ?? undefined) : undefined;
  for (const [key, value] of Object.entries(target)) {
    const [prefix, suffix] = key.split('*');
    let found;
    if (!key.startsWith('.')) {
      const applies = Array.isArray(target) || ['node', 'default', condition].includes(key);
      found = applies ? exported(value, subpath, condition) : undefined;
    } else if (key === subpath) {
      found = exported(value, '.', condition);
    } else if (suffix !== undefined && !(subpath in target) && subpath.startsWith(prefix) && subpath.endsWith(suffix)) {
      found = exported(value, '.', condition)?.replaceAll('*', subpath.slice(prefix.length, subpath.length - suffix.length));
    }
    if (found) return found;
  }
  return undefined;
}

/** @param {string} name @param {string} directory @param {string} condition */
function search(name, directory, condition) {
  if (/^(\/|\.\.?(\/|$))/.test(name)) return asFileOrDirectory(path.resolve(directory, name));
  const [packageName] = /^(@[^/]+\/)?[^/]*/.exec(name) ?? [name];
  const extra = (require('./process.cjs').env.NODE_PATH ?? '').split(':').filter(Boolean);
  for (const folder of [...ancestors(directory).map((above) => path.join(above, 'node_modules')), ...extra]) {
    const entries = manifestIn(`${folder}/${packageName}`)?.exports;
    const target = entries && exported(entries, `.${name.slice(packageName.length)}`, condition);
    const found = target ? asFile(`${folder}/${packageName}/${target}`) : asFileOrDirectory(`${folder}/${name}`);
    if (found) return found;
  }
  return undefined;
}

/** @param {string} name @param {string} directory @param {string} condition */
function resolve(name, directory, condition) {
  if (native.isNodeModule(name)) return `node:${name.replace(/^node:/, '')}`;
  const key = `${condition}\0${directory}\0${name}`;
  const known = resolved.get(key);
  if (known && known in cache) return known;
  const found = search(name, directory, condition);
  if (!found) {
    const message = `Cannot find module '${name}': it is not among the Node modules that Fissure provides, nor found from ${directory}`;
    throw Object.assign(new Error(message), { code: 'MODULE_NOT_FOUND' });
  }
  const real = native.file('realpath', found);
  resolved.set(key, real);
  return real;
}

/** @param {string} file */
function isEsModule(file) {
  if (!file.endsWith('.js')) return file.endsWith('.mjs');
  const root = ancestors(path.dirname(file)).find((directory) => isFile(`${directory}/package.json`));
  return root !== undefined && manifestIn(root).type === 'module';
}

/** @param {Module} module */
function run(module) {
  const file = module.filename;
  if (file.endsWith('.node')) throw new Error(`${file} is a native addon; only JavaScript packages can be loaded`);
  if (file.endsWith('.json')) {
    module.exports = readJson(file);
  } else if (isEsModule(file)) {
    module.exports = native.importNow(file);
  } else {
    const source = readText(file).replace(/^#!/, '//');
    const body = native.evaluate(`(function (exports, require, module, __filename, __dirname) { ${source}\n})`, file);
    module.require = requireFrom(path.dirname(file));
    body.call(module.exports, module.exports, module.require, module, file, path.dirname(file));
  }
}

/** @param {string} file As `resolve` gave it. @returns {any} */
function load(file) {
  if (file.startsWith('node:')) {
    const name = file.slice('node:'.length);
    return name in NESTED ? NESTED[name]() : require(`./${name}.cjs`);
  }
  if (file in cache) return cache[file].exports;
  /** @type {Module} */
  const module = (cache[file] = { id: file, filename: file, exports: {}, loaded: false });
  try {
    run(module);
    module.loaded = true;
  } finally {
    if (!module.loaded) delete cache[file];
  }
  return module.exports;
}

/** @param {string} directory */
function requireFrom(directory) {
  /** @param {string} name */
  const locate = (name) => resolve(name, directory, 'require');
  return Object.assign((/** @type {string} */ name) => load(locate(name)), { resolve: locate, cache });
}

const directory = path.resolve();

/** @param {string} name @param {string} importer */
const resolveImport = (name, importer) =>
  resolve(name.replace(/^file:\/\//, ''), importer.startsWith('/') ? path.dirname(importer) : directory, 'import');

/** The text of an ES module, or of one that stands for any other kind. @param {string} file */
function importSource(file) {
  if (isEsModule(file)) return readText(file);
  const names = Object.keys(load(file) ?? {}).filter((name) => name !== 'default').map((name) => JSON.stringify(name));
  const members = names.map((name, index) => `const $${index} = all[${name}]; export { $${index} as ${name} };`);
  return `const all = __fissure.require(${JSON.stringify(file)}); export default all; ${members.join(' ')}`;
}

module.exports = {
  require: requireFrom(directory),
  directory,
  filename: path.join(directory, 'script.js'),
  resolveImport,
  importSource,
};
