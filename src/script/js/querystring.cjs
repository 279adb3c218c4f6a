// Node's querystring.

const native = require('./native.cjs');

/** Leaves a bad escape as it is. @param {string} text */
const unescape = (text) => native.parseForm(`=${text.replace(/[+&]/g, encodeURIComponent)}`)[0][1];

/** @param {unknown} text @param {string | null} [between] @param {string | null} [equals] */
function parse(text, between, equals) {
  /** @type {Record<string, string | string[]>} */
  const parsed = Object.create(null);
  const sign = equals || '=';
  for (const pair of typeof text === 'string' ? text.split(between || '&').filter(Boolean) : []) {
    const [name, ...rest] = pair.replaceAll('+', ' ').split(sign);
    const [key, value] = [unescape(name), unescape(rest.join(sign))];
    parsed[key] = key in parsed ? [parsed[key], value].flat() : value;
  }
  return parsed;
}

/** @param {any} value */
function escapeValue(value) {
  const isPrintable = ['string', 'boolean', 'bigint'].includes(typeof value) || Number.isFinite(value);
  return isPrintable ? encodeURIComponent(value) : '';
}

/** @param {object} [object] @param {string | null} [between] @param {string | null} [equals] */
function stringify(object, between, equals) {
  return Object.entries(object ?? {})
    .flatMap(([name, value]) => [value].flat().map((one) => escapeValue(name) + (equals || '=') + escapeValue(one)))
    .join(between || '&');
}

module.exports = { parse, stringify, decode: parse, encode: stringify, escape: encodeURIComponent, unescape };
