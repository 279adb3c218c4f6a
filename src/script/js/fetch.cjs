// fetch, over the same calls as http. Bodies are text or bytes, never streams.

const http = require('./http.cjs');
const { Buffer, toBuffer } = require('./buffer.cjs');
const { PairList, URL, URLSearchParams } = require('./url.cjs');

/** As the Fetch Standard has it. */
const MAX_REDIRECTS = 20;

/** @type {Record<string, string>} */
const INFLATERS = { gzip: 'gunzipSync', deflate: 'inflateSync', br: 'brotliDecompressSync' };

class Headers extends PairList {
  /** @param {unknown} name */
  keyFor(name) {
    return String(name).toLowerCase();
  }

  /** @param {string} name */
  get(name) {
    return this.has(name) ? this.getAll(name).join(', ') : null;
  }

  getSetCookie() {
    return this.getAll('set-cookie');
  }

  /** @returns {ArrayIterator<[string, string]>} */
  entries() {
    const names = [...new Set(this.pairs.map(([name]) => name))].sort();
    return names.map((name) => /** @type {[string, string]} */ ([name, this.get(name)])).values();
  }
}

class Body {
  /** @param {unknown} body @param {unknown} headers */
  constructor(body, headers) {
    this.headers = new Headers(headers);
    const isBytes = ArrayBuffer.isView(body) || body instanceof ArrayBuffer;
    this.content = toBuffer(isBytes ? body : String(body ?? ''));
    if (!isBytes && body !== undefined && body !== null && !this.headers.has('content-type')) {
      const type = body instanceof URLSearchParams ? 'application/x-www-form-urlencoded' : 'text/plain';
      this.headers.set('content-type', `${type};charset=UTF-8`);
    }
  }

  async text() {
    return this.content.toString().replace(/^\ufeff/, '');
  }

  async json() {
    return JSON.parse(await this.text());
  }

  async bytes() {
    return new Uint8Array(this.content);
  }

  async arrayBuffer() {
    return new Uint8Array(this.content).buffer;
  }
}

class Request extends Body {
  /** @param {any} input @param {any} [options] */
  constructor(input, options) {
    /** @type {any} */
    const given = { ...(input instanceof Request && { ...input, body: input.content }), ...options };
    super(given.body, given.headers);
    /** @type {string} */
    this.url = new URL(given.url ?? input).href;
    this.method = (given.method ?? 'GET').toUpperCase();
    this.redirect = given.redirect ?? 'follow';
    this.signal = given.signal;
  }
}

class Response extends Body {
  url = '';
  redirected = false;

  /** @param {unknown} [body] @param {{status?: number, statusText?: string, headers?: unknown}} [options] */
  constructor(body, { status = 200, statusText = '', headers } = {}) {
    super(body, headers);
    this.status = status;
    this.statusText = statusText;
    this.ok = status >= 200 && status < 300;
  }

  clone() {
    return Object.assign(new Response(), this);
  }
}

/** @param {Request} request @returns {Promise<Response>} */
async function exchange({ url, method, headers, content, signal }) {
  signal?.throwIfAborted();
  /** @type {any} */
  const incoming = await new Promise((resolve, reject) => {
    const call = http.request(url, { method, headers: { accept: '*/*', ...Object.fromEntries(headers) } }, resolve);
    const abort = () => call.destroy(signal.reason);
    signal?.addEventListener('abort', abort);
    call.on('close', () => signal?.removeEventListener('abort', abort));
    call.on('error', (/** @type {Error} */ cause) => {
      reject(signal?.aborted ? cause : new TypeError(`fetch failed: ${cause.message}`, { cause }));
    });
    call.end(content);
  });
  const body = Buffer.concat(await Array.fromAsync(incoming));
  const inflater = body.length ? INFLATERS[incoming.headers['content-encoding']] : undefined;
  return new Response(inflater ? require('./zlib.cjs')[inflater](body) : body, {
    status: incoming.statusCode,
    statusText: incoming.statusMessage,
    headers: Object.entries(incoming.headers).flatMap(([name, value]) => [value].flat().map((one) => [name, one])),
  });
}

/** @param {unknown} input @param {object} [options] */
async function fetch(input, options) {
  const request = new Request(input, options);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = Object.assign(await exchange(request), { url: request.url, redirected: redirects > 0 });
    const location = [301, 302, 303, 307, 308].includes(response.status) && response.headers.get('location');
    if (!location || request.redirect === 'manual') return response;
    if (request.redirect === 'error') break;

    const next = new URL(location, request.url);
    if (next.origin !== new URL(request.url).origin) {
      for (const name of ['authorization', 'cookie', 'host']) request.headers.delete(name);
    }
    if (response.status === 303 ? request.method !== 'HEAD' : response.status < 303 && request.method === 'POST') {
      Object.assign(request, { method: 'GET', content: Buffer.alloc(0) });
      request.headers.delete('content-type');
    }
    request.url = next.href;
  }
  throw new TypeError('fetch failed: one redirect too many');
}

module.exports = { fetch, Headers, Request, Response };
