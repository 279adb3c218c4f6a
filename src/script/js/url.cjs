// URL, URLSearchParams and Node's older url functions.

const native = require('./native.cjs');
const querystring = require('./querystring.cjs');

/** An ordered list of names and values, as URLSearchParams and Headers both are. */
class PairList {
  /** @type {[string, string][]} */
  pairs = [];

  /** @param {any} [initial] */
  constructor(initial) {
    const entries = initial?.[Symbol.iterator] ? initial : Object.entries(initial ?? {});
    for (const [name, value] of entries) this.pairs.push([this.keyFor(name), String(value)]);
  }

  /** @param {unknown} name */
  keyFor(name) {
    return String(name);
  }

  /** @param {[string, string][]} pairs */
  update(pairs) {
    this.pairs = pairs;
  }

  /** @param {string} name @param {unknown} value */
  append(name, value) {
    this.update([...this.pairs, [this.keyFor(name), String(value)]]);
  }

  /** @param {string} name @param {unknown} value */
  set(name, value) {
    const key = this.keyFor(name);
    const first = this.pairs.findIndex(([known]) => known === key);
    const others = this.pairs.filter(([known]) => known !== key);
    this.update(others.toSpliced(first < 0 ? others.length : first, 0, [key, String(value)]));
  }

  /** @param {string} name @param {unknown} [only] */
  delete(name, only) {
    this.update(this.pairs.filter(([key, value]) => key !== this.keyFor(name) || (only !== undefined && value !== String(only))));
  }

  /** @param {string} name */
  getAll(name) {
    return this.pairs.filter(([key]) => key === this.keyFor(name)).map(([, value]) => value);
  }

  /** @param {string} name @returns {string | null} */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @param {string} name @param {unknown} [value] */
  has(name, value) {
    return this.getAll(name).some((known) => value === undefined || known === String(value));
  }

  entries() {
    return this.pairs.values();
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  /** @param {Function} callback @param {unknown} [receiver] */
  forEach(callback, receiver) {
    for (const [name, value] of this) callback.call(receiver, value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }
}

/** The URL whose query a list is. @type {WeakMap<PairList, URL>} */
const owners = new WeakMap();

class URLSearchParams extends PairList {
  /** @param {unknown} [initial] */
  constructor(initial) {
    super(typeof initial === 'string' ? native.parseForm(initial.replace(/^\?/, '')) : initial);
  }

  /** @param {[string, string][]} pairs */
  update(pairs) {
    super.update(pairs);
    const owner = owners.get(this);
    if (owner) owner.search = String(this);
  }

  get size() {
    return this.pairs.length;
  }

  sort() {
    this.update(this.pairs.toSorted(([left], [right]) => Number(left > right) - Number(left < right)));
  }

  toString() {
    return this.pairs.map((pair) => pair.map((text) => native.encodeForm(text)).join('=')).join('&');
  }
}

/** @param {unknown} text @param {unknown} [base] */
const partsOf = (text, base) => native.parseUrl(String(text), base === undefined ? base : String(base));

/** Gives URL the members that its static block defines. @type {new () => Record<string, any>} */
const WithParts = Object;

class URL extends WithParts {
  /** @type {Record<string, string>} */
  #parts = {};
  /** @type {URLSearchParams | undefined} */
  #query;

  /** @param {unknown} text @param {unknown} [base] */
  constructor(text, base) {
    super();
    this.#adopt(partsOf(text, base), text);
  }

  /** @param {Record<string, string> | null} parts @param {unknown} text */
  #adopt(parts, text) {
    if (!parts) throw Object.assign(new TypeError(`Invalid URL: ${text}`), { code: 'ERR_INVALID_URL' });
    this.#parts = parts;
    if (this.#query) this.#query.pairs = new URLSearchParams(parts.search).pairs;
  }

  static {
    for (const part of 'href origin protocol username password host hostname port pathname search hash'.split(' ')) {
      Object.defineProperty(this.prototype, part, {
        enumerable: true,
        /** @this {URL} */
        get() {
          return this.#parts[part];
        },
        /** @this {URL} @param {string} value */
        set(value) {
          this.#adopt(part === 'href' ? partsOf(value) : native.parseUrl(this.href, undefined, part, value), value);
        },
      });
    }
  }

  /** @param {unknown} text @param {unknown} [base] */
  static canParse(text, base) {
    return partsOf(text, base) !== null;
  }

  get searchParams() {
    this.#query ??= new URLSearchParams(this.search);
    owners.set(this.#query, this);
    return this.#query;
  }

  toString() {
    return this.#parts.href;
  }

  toJSON() {
    return this.#parts.href;
  }
}

/** @param {string} text @param {boolean} [parsesQuery] */
function parse(text, parsesQuery) {
  const pattern = /^(?:([a-z][a-z0-9.+-]*:)(?:(\/\/)(?:([^/?#]*)@)?([^/?#]*?)(?::(\d+))?(?=[/?#]|$))?)?([^?#]*)(\?[^#]*)?(#.*)?$/is;
  const [, protocol, slashes, auth, name, port, rest, search, hash] = pattern.exec(text.trim()) ?? [];
  const pathname = rest.replaceAll(' ', '%20') || (slashes ? '/' : null);
  const parts = {
    protocol: protocol?.toLowerCase() ?? null,
    slashes: slashes ? true : null,
    auth: auth ? querystring.unescape(auth) : null,
    host: slashes ? name.toLowerCase() + (port ? `:${port}` : '') : null,
    port: port ?? null,
    hostname: slashes ? name.toLowerCase().replace(/^\[|\]$/g, '') : null,
    hash: hash ?? null,
    search: search ?? null,
    query: parsesQuery ? querystring.parse(search?.slice(1)) : (search?.slice(1) ?? null),
    pathname,
    path: (pathname ?? '') + (search ?? '') || null,
  };
  return { ...parts, href: format(parts) };
}

/** @param {any} parts @returns {string} */
function format(parts) {
  if (typeof parts === 'string' || parts instanceof URL) return String(parts);
  /** @param {string} sign @param {string} [text] */
  const after = (sign, text) => (!text || text.startsWith(sign) ? (text ?? '') : sign + text);
  const protocol = parts.protocol ? parts.protocol.replace(/:?$/, ':') : '';
  const host = parts.host || (parts.hostname ? parts.hostname + after(':', String(parts.port || '')) : '');
  const auth = host && parts.auth ? `${encodeURIComponent(parts.auth).replace('%3A', ':')}@` : '';
  const slashes = parts.slashes || (host && /^(https?|wss?|ftp|file):$/.test(protocol)) ? '//' : '';
  const search = parts.search || (typeof parts.query === 'object' ? querystring.stringify(parts.query) : '');
  return protocol + slashes + auth + host + after(slashes ? '/' : '', parts.pathname) + after('?', search) + after('#', parts.hash);
}

/** @param {string} from @param {string} to */
function resolve(from, to) {
  const resolved = new URL(to, new URL(from, 'relative://'));
  return resolved.protocol === 'relative:' ? resolved.pathname + resolved.search + resolved.hash : resolved.href;
}

module.exports = {
  URL,
  URLSearchParams,
  PairList,
  parse,
  format,
  resolve,
  /** @param {unknown} url */
  fileURLToPath: (url) => decodeURIComponent(new URL(url).pathname),
  /** @param {string} path */
  pathToFileURL: (path) => new URL(`file://${require('./path.cjs').resolve(path).replace(/[%?#]/g, encodeURIComponent)}`),
};
