// Outbound calls, as in Node's http and https. Bodies are sent and received whole.

const native = require('./native.cjs');
const timers = require('./timers.cjs');
const { Buffer, toBuffer } = require('./buffer.cjs');
const { takeCallback } = require('./net.cjs');
const { Readable, Stream } = /** @type {any} */ (require('./stream.cjs'));
const { URL } = require('./url.cjs');

/** @param {unknown} given Text, a buffer, or a list of them. */
const pem = (given) => (given ? [given].flat().join('\n') : undefined);

class IncomingMessage extends Readable {
  httpVersion = '1.1';
  complete = true;
  /** @type {Record<string, any>} */
  headers = {};

  /** @param {number} status @param {string} reason @param {string[]} raw Names and values, in turn. @param {Uint8Array} body */
  constructor(status, reason, raw, body) {
    super();
    this.statusCode = status;
    this.statusMessage = reason;
    this.rawHeaders = raw;
    for (let at = 0; at < raw.length; at += 2) {
      const [name, value] = [raw[at].toLowerCase(), raw[at + 1]];
      const earlier = Object.hasOwn(this.headers, name) ? this.headers[name] : [];
      this.headers[name] = name === 'set-cookie' ? [...earlier, value] : [earlier, value].flat().join(', ');
    }
    if (body.length) this.push(toBuffer(body));
    this.push(null);
  }
}

class ClientRequest extends Stream {
  /** By lower-case name. @type {Map<string, [string, unknown]>} */
  #headers = new Map();
  /** @type {Uint8Array[]} */
  #body = [];
  #handle = 0;
  /** @type {unknown} */
  #timer;
  #options;

  /** @param {any} options */
  constructor(options) {
    super();
    this.#options = options;
    this.method = (options.method ?? 'GET').toUpperCase();
    this.path = options.path || '/';
    for (const name of ['pfx', 'socketPath']) {
      if (options[name]) throw new Error(`Fissure does not provide the request option \`${name}\``);
    }
    if (options.auth) this.setHeader('Authorization', `Basic ${Buffer.from(options.auth).toString('base64')}`);
    for (const [name, value] of Object.entries(options.headers ?? {})) this.setHeader(name, value);
    if (options.timeout) this.setTimeout(options.timeout);
  }

  /** @param {string} name @param {unknown} value */
  setHeader(name, value) {
    if (value === undefined) throw new TypeError(`Invalid value "undefined" for header "${name}"`);
    this.#headers.set(name.toLowerCase(), [name, value]);
    return this;
  }

  /** @param {string} name */
  getHeader(name) {
    return this.#headers.get(name.toLowerCase())?.[1];
  }

  /** @param {string} name */
  removeHeader(name) {
    this.#headers.delete(name.toLowerCase());
  }

  /** @param {number} ms @param {Function} [listener] */
  setTimeout(ms, listener) {
    timers.clearTimeout(this.#timer);
    if (ms) this.#timer = timers.setTimeout(() => this.emit('timeout'), ms);
    return listener ? this.once('timeout', listener) : this;
  }

  /** @param {unknown} data @param {any[]} rest An encoding and a callback, each optional. */
  write(data, ...rest) {
    const callback = takeCallback(rest);
    this.#body.push(toBuffer(data, rest[0]));
    if (callback) timers.setImmediate(callback);
    return true;
  }

  /** @param {any[]} values Data, its encoding and a callback, each optional. */
  end(...values) {
    const callback = takeCallback(values);
    if (this.#handle) return this;
    if (values[0]) this.write(values[0], values[1]);
    const { protocol, port, rejectUnauthorized, ca, cert, key, passphrase } = this.#options;
    const host = this.#options.hostname || this.#options.host || 'localhost';
    const url = `${protocol}//${/:.*:[^\]]*$/.test(host) ? `[${host}]` : host}${port ? `:${port}` : ''}/${this.path.replace(/^\//, '')}`;
    const raw = [...this.#headers.values()].flatMap(([name, value]) => [value].flat().flatMap((one) => [name, String(one)]));
    const verifies = rejectUnauthorized !== false && require('./process.cjs').env.NODE_TLS_REJECT_UNAUTHORIZED !== '0';
    const tls = { verifies, ca: pem(ca), cert: pem(cert), key: pem(key), passphrase };
    this.#handle = timers.open(
      (handle) => native.perform(handle, 'http', this.method, url, raw, Buffer.concat(this.#body), tls),
      (kind, details) => this.#receive(kind, details),
    );
    if (callback) timers.setImmediate(callback);
    return this;
  }

  /** @param {string} kind @param {any[]} details */
  #receive(kind, details) {
    this.setTimeout(0);
    this.destroyed = true;
    if (kind === 'error') this.emit('error', details[0]);
    else this.emit('response', new IncomingMessage(details[0], details[1], details[2], details[3]));
    this.emit('close');
  }

  destroy(error = Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' })) {
    if (this.destroyed) return this;
    timers.close(this.#handle);
    this.#receive('error', [error]);
    return this;
  }

  abort() {
    this.destroy();
  }
}

/** Connections are pooled by the server, so an agent only carries options. */
class Agent {
  /** @param {object} [options] */
  constructor(options) {
    this.options = options;
  }
}

/** @param {string} protocol */
function client(protocol) {
  /** @param {any[]} values A URL, options and a listener, each optional. */
  function request(...values) {
    const listener = takeCallback(values);
    const url = typeof values[0] === 'string' || values[0] instanceof URL ? new URL(values.shift()) : undefined;
    const auth = url?.username && decodeURIComponent(`${url.username}:${url.password}`);
    const address = url && { protocol: url.protocol, hostname: url.hostname, port: url.port, path: url.pathname + url.search, auth };
    const call = new ClientRequest({ protocol, ...values[0]?.agent?.options, ...address, ...values[0] });
    return listener ? call.once('response', listener) : call;
  }
  return { request, get: (/** @type {unknown[]} */ ...values) => request(...values).end(), Agent };
}

module.exports = { ...client('http:'), secure: client('https:'), ClientRequest, IncomingMessage };
