// Reads a module or a template.

const native = require('./native.cjs');

/** The file's text, without a byte order mark. @param {string} file */
module.exports = (file) => native.decodeUtf8(native.file('open', file)).replace(/^\ufeff/, '');
