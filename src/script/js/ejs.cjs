// Config templates: EJS 2, with Mountebank's `stringify` and `inject`.

const native = require('./native.cjs');
const path = require('./path.cjs');
const readText = require('./source.cjs');

/** Where a piece of output begins, the file and line it came from, and whether it is literal text. @typedef {[number, string, number, boolean]} Origin */
/** @typedef {{text: string, origins: Origin[]}} Output */
/** Generated code, and the template line of each of its lines. @typedef {{file: string, code: string, lines: number[], base?: string, run?: Function}} Template */

/** Deeper than any real nesting, so it can only mean that a file includes itself. */
const MAX_INCLUDE_DEPTH = 64;

/** What QuickJS calls code run by `eval`. */
const EVAL_FILE = '<input>';

/** @type {Record<string, string>} */
const ESCAPES = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&#34;', "'": '&#39;' };

class TemplateError extends Error {
  /** @param {string} file @param {number | undefined} line @param {string} text */
  constructor(file, line, text) {
    super(`${file}${line ? `:${line}` : ''}: ${text}`);
  }
}

/** @param {string} text */
const countLines = (text) => text.split('\n').length - 1;

/** The statement for one tag. @param {string} kind @param {string} code @param {number} line */
function statement(kind, code, line) {
  const oldInclude = /^\s*include\s+([^\s(]\S*)\s*$/.exec(code);
  if (kind === '#') return '';
  if (oldInclude) {
    const name = JSON.stringify(oldInclude[1].replace(/^['"]|['"]$/g, ''));
    return `;__page.inline(${name}, function (__page, include) { return eval(arguments[2]); });`;
  }
  if (kind === '=' || kind === '-') return `;__page.insert((${code.replace(/;\s*$/, '')}\n), ${line}, ${kind === '='});`;
  return `;${code}`;
}

/** @param {string} file @param {string} source @returns {Template} */
function compile(file, source) {
  const template = { file, code: '', lines: /** @type {number[]} */ ([]) };
  let [line, at, eaten] = [1, 0, /^/];
  /** @param {string} code @param {number} spanned */
  const emit = (code, spanned) => {
    template.code += `${code}\n`;
    for (let index = 0; index <= countLines(code); index++) template.lines.push(line + Math.min(index, spanned));
  };
  const opening = /<%(?!%)([=\-#_]?)|$/g;
  for (;;) {
    opening.lastIndex = at;
    const { index, 0: open, 1: kind } = /** @type {RegExpExecArray} */ (opening.exec(source));
    const raw = source.slice(at, index);
    const kept = raw.replace(eaten, '');
    line += countLines(raw.slice(0, raw.length - kept.length));
    const text = (kind === '_' ? kept.replace(/[ \t]+$/, '') : kept).replaceAll('<%%', '<%').replaceAll('%%>', '%>');
    if (text) emit(`;__page.write(${JSON.stringify(text)}, ${line}, true);`, 0);
    line += countLines(kept);
    if (!open) return template;

    const close = source.indexOf('%>', index + open.length);
    if (close < 0) throw new TemplateError(file, line, `could not find the %> that closes ${open}`);
    const inside = source.slice(index + open.length, close);
    const trim = inside.at(-1);
    emit(statement(kind, trim === '-' || trim === '_' ? inside.slice(0, -1) : inside, line), countLines(inside));
    line += countLines(inside);
    at = close + '%>'.length;
    eaten = trim === '_' ? /^[ \t]*(\r\n|\r|\n)?/ : trim === '-' ? /^(\r\n|\r|\n)/ : /^/;
  }
}

/** Runs a template's code, and names the file and line of an error in it. @param {Template} template @param {() => void} work */
function located({ file, lines }, work) {
  try {
    work();
  } catch (error) {
    if (error instanceof TemplateError) throw error;
    const frames = [...String(error?.stack).matchAll(/(?:\(|at )([^(\n]*):(\d+):\d+\)?$/gm)];
    const frame = frames.find(([, name]) => name === EVAL_FILE || name === file);
    throw new TemplateError(file, frame && (lines[Number(frame[2]) - 1] ?? lines.at(-1)), String(error));
  }
}

class Renderer {
  /** @type {Map<string, Template>} */
  #compiled = new Map();
  #depth = 0;
  /** Lets the origins of an `include` follow its text into the page. @type {Output | undefined} */
  #lastIncluded;

  /** @param {string} root */
  constructor(root) {
    this.root = root;
  }

  /** @param {string} file */
  #load(file) {
    const template = this.#compiled.get(file) ?? compile(file, readText(file));
    this.#compiled.set(file, template);
    return template;
  }

  /** @param {string} name @param {string} from */
  #included(name, from) {
    const file = path.resolve(path.dirname(from), name);
    return this.#load(path.extname(name) ? file : `${file}.ejs`);
  }

  /**
   * Calls `work` with what a template's code writes through, and with its `include`.
   * @param {Template} template @param {object} locals @param {Output} output
   * @param {(page: object, include: Function) => void} work
   */
  #enter(template, locals, output, work) {
    const { file, base = file } = template;
    if (++this.#depth > MAX_INCLUDE_DEPTH) throw new Error(`includes nest over ${MAX_INCLUDE_DEPTH} deep; does ${file} include itself?`);
    const page = {
      /** @param {string} text @param {number} line @param {boolean} isLiteral */
      write(text, line, isLiteral) {
        output.origins.push([output.text.length, file, line, isLiteral]);
        output.text += text;
      },
      /** @param {unknown} value @param {number} line @param {boolean} escapes */
      insert: (value, line, escapes) => {
        const [text, start, included] = [String(value ?? ''), output.text.length, this.#lastIncluded];
        page.write(escapes ? text.replace(/[&<>"']/g, (sign) => ESCAPES[sign]) : text, line, false);
        if (escapes || included?.text !== text) return;
        for (const [offset, ...place] of included.origins) output.origins.push([start + offset, ...place]);
      },
      /** @param {string} name @param {Function} evaluate Runs code among the caller's variables. */
      inline: (name, evaluate) => {
        const inner = this.#included(name, base);
        this.#enter(inner, locals, output, (...scope) => evaluate(...scope, inner.code));
      },
    };
    /** @param {string} name @param {object} [more] */
    const include = (name, more) => (this.#lastIncluded = this.render(this.#included(name, base), { ...locals, ...more })).text;
    try {
      located(template, () => work(page, include));
    } finally {
      this.#depth--;
    }
  }

  /** @param {Template} template @param {object} locals @returns {Output} */
  render(template, locals) {
    const output = { text: '', origins: [] };
    this.#enter(template, locals, output, (page, include) => {
      const wrapped = `(function (locals, __page, include, require) { with (locals) { ${template.code}}})`;
      const run = (template.run ??= native.evaluate(wrapped, template.file));
      run({ ...locals }, page, include);
    });
    return output;
  }

  /** The variables that every template starts with. @param {unknown} [data] @returns {object} */
  locals(data) {
    /** @param {string} first A dummy, unless it is alone. @param {string} [name] @param {unknown} [more] */
    const stringify = (first, name = first, more) => {
      const template = this.#load(path.resolve(path.dirname(this.root), name));
      // Mountebank renders it as if it were the root, so its includes start there too.
      return JSON.stringify(this.render({ ...template, base: this.root }, this.locals(more)).text.trim()).slice(1, -1);
    };
    return { filename: this.root, stringify, inject: stringify, data };
  }
}

/** @param {string} file @param {string} source */
function render(file, source) {
  const renderer = new Renderer(file);
  const { text, origins } = renderer.render(compile(file, source), renderer.locals());
  return [text, origins];
}

module.exports = { render };
