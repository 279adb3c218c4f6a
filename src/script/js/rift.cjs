// The `ctx` object and the result functions of `_rift.script`.

const native = require('./native.cjs');

class Result {
  /** @param {any} decision The JSON form of the engine's `Decision`. */
  constructor(decision) {
    this.decision = decision;
  }

  /** @param {string} name @param {unknown} value */
  header(name, value) {
    this.decision.http?.headers.push([String(name), String(value)]);
    return this;
  }
}

/** @param {number} status @param {unknown} [body] */
function http(status, body) {
  const isJson = body !== undefined && body !== null && typeof body !== 'string';
  const headers = isJson ? [['Content-Type', 'application/json']] : [];
  return new Result({ http: { status: Number(status), headers, body: isJson ? JSON.stringify(body) : (body ?? '') } });
}

const pass = () => new Result('pass');
const reset = () => new Result('reset');
/** @param {number} ms */
const delay = (ms) => new Result({ delay: Math.max(0, Math.round(ms)) });

class Flow {
  /** @param {string} id */
  constructor(id) {
    this.id = id;
  }
}

for (const method of ['get', 'getOr', 'set', 'delete', 'clear', 'exists', 'incr', 'incrBy', 'cas', 'ttl']) {
  /** @this {Flow} @param {unknown[]} values */
  const value = function (...values) {
    return native.state(this.id, method, ...values);
  };
  Object.defineProperty(Flow.prototype, method, { value });
}

const store = Object.freeze({ flow: (/** @type {unknown} */ id) => new Flow(String(id)) });

/** @this {{headers: Record<string, string | string[]>}} @param {string} name */
function header(name) {
  const key = String(name).toLowerCase();
  const value = Object.hasOwn(this.headers, key) ? this.headers[key] : null;
  return Array.isArray(value) ? value[0] : value;
}

class Context {
  #id;
  #scenario;

  /** @param {any} request @param {string} flowId @param {string} [id] @param {string} [scenario] */
  constructor(request, flowId, id, scenario) {
    request.header = header;
    this.request = request;
    this.flowId = flowId;
    this.#id = id;
    this.#scenario = scenario;
  }

  get state() {
    return new Flow(this.flowId);
  }

  get store() {
    return store;
  }

  get stub() {
    return native.stub(this.flowId, this.#id, this.#scenario);
  }

  get logger() {
    return Reflect.get(globalThis, 'logger');
  }
}

/** @param {number} call @param {unknown} result */
function decide(call, result) {
  if (result instanceof Result) native.finish(call, result.decision);
  else if (result === undefined || result === null) native.finish(call, 'pass');
  else if (result instanceof Promise) result.then((value) => decide(call, value));
  else native.failUndecided(call);
}

/**
 * @param {number} call @param {Function} script @param {object} request @param {string} flowId
 * @param {string} [id] @param {string} [scenario]
 */
function respond(call, script, request, flowId, id, scenario) {
  decide(call, script(new Context(request, flowId, id, scenario), http, pass, delay, reset));
}

module.exports = { respond };
