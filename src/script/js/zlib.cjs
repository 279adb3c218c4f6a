// Node's zlib, for whole buffers.

const native = require('./native.cjs');
const { toBuffer } = require('./buffer.cjs');
const { withCallback } = require('./timers.cjs');

/** @type {Record<string, any>} */
const zlib = { constants: { Z_NO_COMPRESSION: 0, Z_BEST_SPEED: 1, Z_BEST_COMPRESSION: 9, Z_DEFAULT_COMPRESSION: -1 } };

for (const name of 'gzip gunzip unzip deflate inflate deflateRaw inflateRaw brotliCompress brotliDecompress'.split(' ')) {
  /** @param {unknown} data @param {{level?: number}} [options] */
  const work = (data, { level = -1 } = {}) => {
    const bytes = toBuffer(data);
    const chosen = name !== 'unzip' ? name : bytes[0] === 0x1f ? 'gunzip' : 'inflate';
    return toBuffer(native.transform(chosen, bytes, level < 0 ? undefined : level));
  };
  zlib[`${name}Sync`] = work;
  zlib[name] = withCallback(work);
}

module.exports = zlib;
