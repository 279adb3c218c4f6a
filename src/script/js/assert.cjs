// Node's assert.

const { inspect, isDeepEqual } = require('./util.cjs');

class AssertionError extends Error {
  name = 'AssertionError';
  code = 'ERR_ASSERTION';
}

/** @param {string | Error} [message] @returns {never} */
function fail(message = 'Failed') {
  throw message instanceof Error ? message : new AssertionError(message);
}

/** @param {unknown} value @param {string | Error} [message] */
function ok(value, message) {
  if (!value) fail(message ?? `Expected a truthy value, not ${inspect(value)}`);
}

/**
 * @param {string} relation @param {(actual: any, expected: any) => boolean} holds
 * @returns {(actual: unknown, expected: unknown, message?: string | Error) => void}
 */
const check = (relation, holds) => (actual, expected, message) => {
  if (!holds(actual, expected)) fail(message ?? `Expected ${inspect(actual)} ${relation} ${inspect(expected)}`);
};

/** @param {boolean} strict */
function create(strict) {
  /** @param {unknown} left @param {unknown} right */
  const same = (left, right) => (strict ? Object.is(left, right) : left == right);
  return Object.assign(ok.bind(null), {
    AssertionError,
    ok,
    fail,
    equal: check('to equal', same),
    notEqual: check('not to equal', (left, right) => !same(left, right)),
    strictEqual: check('to be', Object.is),
    notStrictEqual: check('not to be', (left, right) => !Object.is(left, right)),
    deepEqual: check('to equal', (left, right) => isDeepEqual(left, right, strict)),
    notDeepEqual: check('not to equal', (left, right) => !isDeepEqual(left, right, strict)),
    deepStrictEqual: check('to equal', (left, right) => isDeepEqual(left, right, true)),
    notDeepStrictEqual: check('not to equal', (left, right) => !isDeepEqual(left, right, true)),
    match: check('to match', (text, pattern) => pattern.test(text)),
  });
}

module.exports = Object.assign(create(false), { strict: create(true) });
