//! A pattern, then a text. The automaton, the backtracker and the index's literals agree.
#![no_main]

use fissure::limits::SHORT_TEXT_BYTES;
use fissure::select::{JsRegex, Literal, Position};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((pattern, text)) = fissure_fuzz::first_line_and_rest(input) else { return };
    let (ignore_case, multiline) = (input.len() & 1 != 0, input.len() & 2 != 0);
    let Ok((regex, required)) = JsRegex::with_literals(pattern, ignore_case) else { return };
    if regex.is_match(text) == Ok(true) && !ignore_case {
        assert!(required.iter().all(|any| any.iter().any(|literal| holds(text, literal))));
    }

    // A long text goes to the automaton, unless the pattern looks around.
    let long = format!("{text}{}", " ".repeat(SHORT_TEXT_BYTES + 1));
    let search = |pattern: &str| JsRegex::new(pattern, ignore_case, multiline)?.captures(&long);
    if let (Ok(scanned), Ok(backtracked)) = (search(pattern), search(&format!("(?:{pattern})(?=)")))
    {
        assert_eq!(scanned, backtracked, "ignore case {ignore_case}, multiline {multiline}");
    }
});

fn holds(text: &str, literal: &Literal) -> bool {
    let (text, wanted) = (text.to_ascii_lowercase(), literal.text.to_ascii_lowercase());
    match literal.position {
        Position::Whole => text == wanted,
        Position::Start => text.starts_with(&wanted),
        Position::End => text.ends_with(&wanted),
        Position::Anywhere => text.contains(&wanted),
    }
}
