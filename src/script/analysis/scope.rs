//! Which names a script declares, and which every script may use without declaring them.

use std::collections::HashSet;

use super::tokens::{Kind, Tokens};

const KEYWORDS: &str = "arguments async await break case catch class const continue debugger \
    default delete do else extends false finally for function get if in instanceof let new null of \
    return set static super switch this throw true try typeof var void while yield";

/// The same in every engine. `global`, `globalThis`, `eval` and `Function` are left out on purpose.
const BUILT_INS: &str = "AbortController AbortSignal AggregateError Array ArrayBuffer BigInt \
    BigInt64Array BigUint64Array Boolean Buffer DataView Date Error EvalError Float32Array \
    Float64Array Headers Infinity Int16Array Int32Array Int8Array Iterator JSON Map Math NaN Number \
    Object Promise Proxy RangeError ReferenceError Reflect RegExp Request Response Set String Symbol \
    SyntaxError TextDecoder TextEncoder TypeError URIError URL URLSearchParams Uint16Array \
    Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakRef WeakSet __dirname __filename atob btoa \
    clearImmediate clearInterval clearTimeout console crypto decodeURI decodeURIComponent encodeURI \
    encodeURIComponent escape fetch isFinite isNaN logger parseFloat parseInt performance process \
    queueMicrotask require setImmediate setInterval setTimeout structuredClone undefined unescape";

pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword == word)
}

pub fn is_built_in(word: &str) -> bool {
    BUILT_INS.split(' ').any(|name| name == word)
}

/// The names declared anywhere in the script, in whichever scope.
pub fn declared<'a>(tokens: &Tokens<'a>) -> HashSet<&'a str> {
    let mut names = HashSet::new();
    let mut bind = |start: usize| {
        let bound = (start..=tokens.partner(start)).filter(|&index| tokens.before(index) != "=");
        names.extend(bound.filter_map(|index| tokens.variable(index)));
    };
    for index in 0..tokens.len() {
        match tokens.at(index) {
            "var" | "let" | "const" if !tokens.is_member(index) => {
                bind(index + 1);
                let ends = |at| matches!(tokens.at(at), ";" | "var" | "let" | "const" | "return");
                let rest = tokens.siblings(index + 1).take_while(|&at| !ends(at));
                rest.filter(|&at| tokens.at(at) == ",").for_each(|comma| bind(comma + 1));
            }
            "class" if tokens.of_kind(index + 1, Kind::Word).is_some() => bind(index + 1),
            "=>" if index > 0 => bind(tokens.partner(index - 1)),
            "(" if tokens.at(tokens.partner(index) + 1) == "{"
                && !tokens.opens_condition(index) =>
            {
                bind(index);
                if tokens.of_kind(index.wrapping_sub(1), Kind::Word).is_some() {
                    bind(index - 1);
                }
            }
            _ => {}
        }
    }
    names
}

/// The parameters of a script that is exactly one function, each as the index of its first token,
/// then the index after them.
pub fn signature(tokens: &Tokens<'_>) -> Option<(Vec<usize>, usize)> {
    let (mut at, mut last) = (0, tokens.len().checked_sub(1)?);
    while tokens.at(at) == "(" && tokens.partner(at) == last {
        (at, last) = (at + 1, last - 1);
    }
    at += usize::from(tokens.at(at) == "async");
    let is_classic = tokens.at(at) == "function";
    if is_classic {
        at += 1 + usize::from(tokens.of_kind(at + 1, Kind::Word).is_some());
    }
    let end = tokens.partner(at) + 1;
    let is_whole = if is_classic {
        tokens.at(end) == "{" && tokens.partner(end) == last
    } else {
        tokens.at(end) == "=>" && tokens.siblings(end).all(|index| tokens.at(index) != ",")
    };
    is_whole.then(|| (if tokens.at(at) == "(" { items(tokens, at) } else { vec![at] }, end))
}

/// The first token of each item between the brackets that open at `open`.
pub fn items(tokens: &Tokens<'_>, open: usize) -> Vec<usize> {
    tokens.siblings(open + 1).filter(|&at| at == open + 1 || tokens.before(at) == ",").collect()
}
