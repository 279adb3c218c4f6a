//! The line to blame for a failure, where the engine records none.

use super::tokens::Tokens;

/// The line of a script's `throw`, if it has exactly one whose value is not made with `new`.
pub fn line_of_only_throw(source: &str) -> Option<usize> {
    let tokens = Tokens::of(source)?;
    let mut throws =
        (0..tokens.len()).filter(|&at| tokens.at(at) == "throw" && tokens.at(at + 1) != "new");
    let only = throws.next().filter(|_| throws.next().is_none())?;
    Some(line_at(source, &tokens, only))
}

/// The line of the first loop with an empty body, on line `from` or after it.
pub fn line_of_empty_loop(source: &str, from: usize) -> Option<usize> {
    let tokens = Tokens::of(source)?;
    let is_empty_loop = |&at: &usize| {
        let body = tokens.partner(at + 1) + 1;
        matches!(tokens.at(at), "for" | "while")
            && (tokens.at(body), tokens.at(body + 1)) == ("{", "}")
    };
    let loops = (0..tokens.len()).filter(is_empty_loop);
    loops.map(|at| line_at(source, &tokens, at)).find(|&line| line >= from)
}

fn line_at(source: &str, tokens: &Tokens<'_>, index: usize) -> usize {
    1 + source[..tokens.0[index].offset].matches('\n').count()
}
