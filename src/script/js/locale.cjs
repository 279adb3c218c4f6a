// The toLocale… functions for American and British English. QuickJS has no Intl, and its own
// versions would silently give other text than Node does.

/** Whether it is British; throws for what is not built. @param {unknown} locale @param {object} unknownOptions */
function checkBritish(locale, unknownOptions) {
  const [option] = Object.keys(unknownOptions);
  if (option) throw new RangeError(`Fissure has no Intl, and does not provide this value of the option \`${option}\``);
  const name = String(locale ?? '');
  if (!['', 'en', 'en-us', 'en-gb'].includes(name.toLowerCase())) {
    throw new RangeError(`Fissure has no Intl, and does not provide the locale \`${name}\``);
  }
  return name.toLowerCase() === 'en-gb';
}

/** @param {number} value */
const twoDigits = (value) => String(value).padStart(2, '0');

/** The date and the time. @param {Date} moment @param {unknown} locale @param {{timeZone?: string}} [options] */
function dateAndTime(moment, locale, { timeZone, ...rest } = {}) {
  const isBritish = checkBritish(locale, timeZone && timeZone !== 'UTC' ? { timeZone } : rest);
  if (Number.isNaN(moment.getTime())) return ['Invalid Date'];
  const shown = new Date(moment.getTime() - (timeZone ? 0 : moment.getTimezoneOffset() * 60_000));
  const [year, month, day] = [shown.getUTCFullYear(), shown.getUTCMonth() + 1, shown.getUTCDate()];
  const hour = shown.getUTCHours();
  const minutes = `${twoDigits(shown.getUTCMinutes())}:${twoDigits(shown.getUTCSeconds())}`;
  if (isBritish) return [`${twoDigits(day)}/${twoDigits(month)}/${year}`, `${twoDigits(hour)}:${minutes}`];
  return [`${month}/${day}/${year}`, `${hour % 12 || 12}:${minutes} ${hour < 12 ? 'AM' : 'PM'}`];
}

/** @param {number} value @param {unknown} locale @param {Record<string, number>} [options] */
function number(value, locale, { minimumFractionDigits: least = 0, maximumFractionDigits: most = Math.max(least, 3), ...rest } = {}) {
  checkBritish(locale, rest);
  if (!Number.isFinite(value)) return String(value).replace('Infinity', '∞');
  // Shifting the printed digits rounds 1.005 up, as Node does and `toFixed` does not.
  const [digits, exponent] = Math.abs(value).toExponential().split('e');
  const scaled = BigInt(Math.round(Number(`${digits}e${Number(exponent) + most}`)));
  const text = String(scaled).padStart(most + 1, '0');
  const whole = text.slice(0, text.length - most).replace(/\B(?=(\d{3})+$)/g, ',');
  const fraction = text.slice(text.length - most).replace(/0+$/, '').padEnd(least, '0');
  return (value < 0 ? '-' : '') + whole + (fraction && `.${fraction}`);
}

/** Orders by letters, then accents, then lower case first. @param {string} text */
function sortKey(text) {
  const decomposed = text.normalize('NFD');
  const lower = decomposed.toLowerCase();
  const letters = lower.replace(/[\u0300-\u036f]/g, '').replace(/[^\p{L}\p{N}]/gu, '\u0001$&');
  return `${letters}\0${lower}\0${decomposed.replace(/\P{Lu}/gu, '0').replace(/\p{Lu}/gu, '1')}`;
}

/** @param {unknown} left @param {unknown} right @param {unknown} [locale] @param {object} [options] */
function compare(left, right, locale, options = {}) {
  checkBritish(locale, options);
  const [first, second] = [sortKey(String(left)), sortKey(String(right))];
  return Number(first > second) - Number(first < second);
}

/** @typedef {(moment: Date, locale: unknown, options: object) => string | undefined} DateFormat */

module.exports = {
  number,
  compare,
  /** @type {DateFormat} */
  moment: (...values) => dateAndTime(...values).join(', '),
  /** @type {DateFormat} */
  date: (...values) => dateAndTime(...values).at(0),
  /** @type {DateFormat} */
  time: (...values) => dateAndTime(...values).at(-1),
};
