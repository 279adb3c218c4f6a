//! How a script is laid out: its language, its entry point and its last statement.

use super::scope;
use super::tokens::{Kind, Tokens};

/// Whether a `decorate` is JavaScript, which must give a function, rather than Rhai statements.
pub fn starts_as_function(source: &str) -> bool {
    Tokens::of(source).is_none_or(|tokens| {
        let is_rhai = matches!(
            tokens.at(0),
            "response"
                | "request"
                | "let"
                | "const"
                | "if"
                | "for"
                | "while"
                | "switch"
                | "fn"
                | "print"
        );
        !is_rhai || tokens.at(1) == "=>"
    })
}

/// How a `_rift.script` in JavaScript is turned into a function.
#[derive(Default)]
pub struct RiftShape<'a> {
    pub defines_respond: bool,
    /// Where its last statement starts and ends, if that may be a lone expression.
    pub last_statement: Option<std::ops::Range<usize>>,
    /// Names that it assigns without declaring, which must not outlive the run.
    pub implicit: Vec<&'a str>,
}

impl<'a> RiftShape<'a> {
    pub fn of(source: &'a str) -> Self {
        let Some(tokens) = Tokens::of(source) else { return Self::default() };
        let declared = scope::declared(&tokens);
        let is_implicit = |&index: &usize| {
            tokens.is_assigned(index, index + 1) || matches!(tokens.at(index + 1), "in" | "of")
        };
        let implicit: Vec<&str> = (0..tokens.len())
            .filter(is_implicit)
            .filter_map(|index| tokens.variable(index))
            .filter(|name| {
                !declared.contains(name) && !scope::is_keyword(name) && !scope::is_built_in(name)
            })
            .collect();

        let last = tokens.len().wrapping_sub(1);
        let end = if tokens.at(last) == ";" { tokens.0[last].offset } else { source.len() };
        let start = tokens.siblings(0).filter(|&at| at == 0 || tokens.before(at) == ";").last();
        let last_statement = start
            .filter(|&at| {
                tokens.of_kind(at, Kind::Word).is_some_and(|word| !scope::is_keyword(word))
            })
            .map(|at| tokens.0[at].offset..end);
        let defines_respond = declared.contains("respond") || implicit.contains(&"respond");
        Self { defines_respond, last_statement, implicit }
    }
}

/// Whether a `_rift.script`, in either language, only defines functions and none is `respond`.
pub fn lacks_entry_point(source: &str) -> bool {
    // Rhai writes a map as `#{`, which is no JavaScript token.
    let source = source.replace("#{", "{");
    let Some(tokens) = Tokens::of(&source) else { return false };
    let outermost: Vec<&str> = tokens
        .siblings(0)
        .map(|at| tokens.at(at))
        .filter(|text| !matches!(*text, ";" | "async"))
        .collect();
    let is_other_function =
        |item: &[&str]| matches!(item, ["fn" | "function", name, "(", "{"] if *name != "respond");
    !outermost.is_empty() && outermost.chunks(4).all(is_other_function)
}
