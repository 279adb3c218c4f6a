// util.inspect and util.format. Values come out on one line, as suits a log.

/** Items shown of one array, as in Node. */
const SHOWN_ITEMS = 100;

/** @param {string} text */
const quote = (text) => `'${JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"').replaceAll("'", "\\'")}'`;

/** @param {string} open @param {string[]} items @param {string} close */
const enclose = (open, items, close) => (items.length ? `${open} ${items.join(', ')} ${close}` : open + close);

/** @param {any} value @param {number} depth Levels still to show. @param {unknown[]} parents @returns {string} */
function show(value, depth, parents) {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'function') return value.name ? `[Function: ${value.name}]` : '[Function (anonymous)]';
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? '-0' : String(value);
  if (parents.includes(value)) return '[Circular]';
  if (value instanceof Date) return value.toJSON() ?? 'Invalid Date';
  if (value instanceof RegExp || value instanceof Error) return String(value);

  const name = value.constructor?.name ?? 'Object';
  if (name === 'Buffer') return `<Buffer${value.subarray(0, SHOWN_ITEMS / 2).toHex().replace(/../g, ' $&')}>`;
  if (depth < 0) return `[${name}]`;
  /** @param {unknown} item */
  const child = (item) => show(item, depth - 1, [...parents, value]);
  if (value instanceof Set) return enclose(`Set(${value.size}) {`, [...value].map(child), '}');
  if (value instanceof Map) {
    return enclose(`Map(${value.size}) {`, [...value].map((entry) => entry.map(child).join(' => ')), '}');
  }
  if (Array.isArray(value) || value instanceof Uint8Array) {
    const items = Array.from(value.slice(0, SHOWN_ITEMS), child);
    if (value.length > SHOWN_ITEMS) items.push(`... ${value.length - SHOWN_ITEMS} more items`);
    return enclose(name === 'Array' ? '[' : `${name}(${value.length}) [`, items, ']');
  }
  const members = Object.keys(value).map((key) => `${/^[a-z_]\w*$/i.test(key) ? key : quote(key)}: ${child(value[key])}`);
  return enclose(name === 'Object' ? '{' : `${name} {`, members, '}');
}

/** @param {unknown} value @param {any} [options] Or Node's older `showHidden`. @param {number | null} [depth] */
function inspect(value, options, depth = 2) {
  return show(value, (options?.depth === undefined ? depth : options.depth) ?? Infinity, []);
}

/** @param {unknown} value */
const plain = (value) => (typeof value === 'string' ? value : inspect(value));

/** @type {Record<string, (value: any) => string>} */
const PLACEHOLDERS = {
  s: (value) =>
    typeof value === 'object' && (Array.isArray(value) || [Object.prototype.toString, undefined].includes(value?.toString))
      ? inspect(value, { depth: 0 })
      : String(value),
  d: (value) => inspect(typeof value === 'bigint' ? value : Number(value)),
  i: (value) => inspect(typeof value === 'bigint' ? value : parseInt(value)),
  f: (value) => inspect(parseFloat(value)),
  j: (value) => String(JSON.stringify(value)),
  o: (value) => inspect(value, { depth: 4 }),
  O: (value) => inspect(value),
  c: () => '',
};

/** @param {unknown[]} values */
function format(...values) {
  const [pattern, ...rest] = values;
  if (typeof pattern !== 'string' || rest.length === 0) return values.map(plain).join(' ');
  const filled = pattern.replace(/%([sdifjoOc%])/g, (placeholder, letter) => {
    if (letter === '%') return '%';
    return rest.length ? PLACEHOLDERS[letter](rest.shift()) : placeholder;
  });
  return [filled, ...rest.map(plain)].join(' ');
}

module.exports = { inspect, format };
