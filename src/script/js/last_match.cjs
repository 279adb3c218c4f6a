// `$1` to `$9` and `lastMatch` on `RegExp`, which QuickJS lacks. Keeping them slows every match, so this file is
// loaded only for a script that names one.

/** @type {RegExpExecArray | null} */
let last = null;

const { exec } = RegExp.prototype;
/** @this {RegExp} @param {string} text */
RegExp.prototype.exec = function (text) {
  const found = exec.call(this, text);
  last = found ?? last;
  return found;
};

/** @param {string} name @param {number} group */
const define = (name, group) => Object.defineProperty(RegExp, name, { get: () => last?.[group] ?? '' });
for (let group = 1; group <= 9; group++) define(`$${group}`, group);
define('lastMatch', 0);
