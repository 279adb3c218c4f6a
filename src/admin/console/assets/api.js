// The admin API. Configs travel as text, because parsing one here would round its 64-bit numbers.

/** @typedef {{text: string, revision: string | null, json: () => any}} Answer */

const PARTIAL = "A member's share is missing: it did not answer, or lost its share in a crash.";

/** When a reply last lacked a member's share. */
let lastPartial = -1;

/**
 * Rejects with the server's own message. A 401 also raises `unauthorized` on the window.
 * @param {string} method
 * @param {string} path
 * @param {string | object} [body]
 * @param {string | null} [revision] Sent as `If-Match`.
 * @returns {Promise<Answer>}
 */
export async function call(method, path, body, revision) {
  const response = await fetch(path, {
    method,
    headers: { "X-Rift-CSRF": "console", ...(revision && { "If-Match": revision }) },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  }).catch((cause) => Promise.reject(new Error(`Fissure does not answer at ${location.host}.`, { cause })));
  const text = await response.text();
  if (response.status === 401 && path !== "/session") dispatchEvent(new Event("unauthorized"));
  if (!response.ok) {
    const isOurs = response.headers.get("Content-Type")?.startsWith("application/json");
    const message = isOurs ? JSON.parse(text).errors[0].message : `${response.status} ${response.statusText}`;
    const place = response.headers.get("Fissure-Error-Place");
    throw new Error(place && !message.startsWith(place) ? `${place}: ${message}` : message);
  }
  if (response.headers.has("Rift-Cluster-Partial")) lastPartial = performance.now();
  return { text, revision: response.headers.get("Rift-Cluster-Revision"), json: () => JSON.parse(text) };
}

/**
 * @param {string} path
 * @returns {Promise<any>}
 */
export async function get(path) {
  return (await call("GET", path)).json();
}

/**
 * A template tag that percent-encodes each value.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} values
 * @returns {string}
 */
export function url(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/**
 * Runs `refresh` now and every second, until the page is left. A hidden tab rests.
 * @param {AbortSignal} left
 * @param {() => Promise<void>} refresh
 * @returns {() => Promise<void>} Runs it once more, at once.
 */
export function keepFresh(left, refresh) {
  const trouble = /** @type {HTMLElement} */ (document.getElementById("trouble"));
  const once = async () => {
    const started = performance.now();
    const message = await refresh().then(() => (lastPartial > started ? PARTIAL : ""), (error) => error.message);
    if (!left.aborted && trouble.textContent !== message) trouble.textContent = message;
  };
  const repeat = async () => {
    if (left.aborted) return;
    const started = performance.now();
    if (!document.hidden) await once();
    // A slow server gets as long to rest as it took to answer.
    const took = performance.now() - started;
    setTimeout(repeat, Math.max(1000 - took, took));
  };
  repeat();
  return once;
}
