use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

/// The groups of the first match, joined by `|`, with `-` for one that took no part.
fn found(pattern: &str, flags: &str, text: &str) -> Option<String> {
    let regex = JsRegex::new(pattern, flags.contains('i'), flags.contains('m')).unwrap();
    let groups = regex.captures(text).unwrap()?;
    Some(
        groups
            .into_iter()
            .map(|group| group.map_or("-", |range| &text[range]))
            .collect::<Vec<_>>()
            .join("|"),
    )
}

#[test]
fn patterns_mean_what_they_do_in_javascript() {
    for (pattern, flags, text, expected) in [
        (r"\d+", "", "٣12", Some("12")),
        (r"\w+\b", "", "café", Some("caf")),
        ("a.b", "", "a\rb", None),
        ("a$", "", "a\n", None),
        ("^b$", "m", "a\nb\r\n", Some("b")),
        ("k", "i", "\u{212a}", None),
        ("[é]+", "i", "Éé", Some("Éé")),
        (r"[^\W]", "i", "-s", Some("s")),
        (r"{id}]\p\8", "", "{id}]p8", Some("{id}]p8")),
        (r"[\w-.]+[^][[]", "", "a-.\n[", Some("a-.\n[")),
        (r"\x41\u0042\103\cJ\ud83d\ude00", "", "ABC\n😀", Some("ABC\n😀")),
        (r"(?<=\$(\d+))\.(?!0)", "", "$1.0 $23.5", Some(".|23")),
        (r"(?<q>['x])\w\k<q>", "i", "'ax xaX", Some("xaX|x")),
        (r"(a)?\1b", "", "b", Some("b|-")),
        ("(?:(a)|b)+", "", "ab", Some("ab|-")),
        ("(a*)*b", "", "aab", Some("aab|aa")),
        ("<.+?>", "", "<a><b>", Some("<a>")),
        ("(?:(a)?b)+", "", "abb", Some("abb|-")),
        ("a(|b)*", "", "abb", Some("abb|b")),
        ("(a*)?b", "", "b", Some("b|-")),
        (r"\r^\n", "m", "a\r\n", Some("\r\n")),
        ("a$", "m", "a\u{2028}b", Some("a")),
    ] {
        assert_eq!(found(pattern, flags, text).as_deref(), expected, "{pattern}");
        let long = format!("{text}{}", " ".repeat(SHORT_TEXT_BYTES));
        assert_eq!(found(pattern, flags, &long).as_deref(), expected, "{pattern} on a long text");
    }
}

#[test]
fn what_javascript_refuses_is_refused() {
    let nested = "(".repeat(5_000);
    for pattern in [
        "(",
        ")",
        "[a",
        "*",
        "a**",
        "a{2,1}",
        "[z-a]",
        "(?i)a",
        "\\",
        "^*",
        r"(?<a>x)\k<b>",
        "((ab){999}){999}",
        &nested,
    ] {
        assert!(JsRegex::new(pattern, false, false).is_err(), "{pattern}");
    }
}

#[test]
fn runaway_backtracking_ends() {
    let text = "a".repeat(60);
    assert_eq!(JsRegex::new("^(a+)+b", false, false).unwrap().is_match(&text), Ok(false));
    let problem = JsRegex::new(r"^(a+)+\1b", false, false).unwrap().is_match(&text).unwrap_err();
    assert!(problem.message.contains("too many steps"), "{problem}");
}

#[test]
fn leading_lookaheads_stay_within_the_limit_on_long_lines() {
    let (regex, line) =
        (JsRegex::new("(?=.*a)(?=.*b)", true, false).unwrap(), "x".repeat(50_000) + "a");
    assert_eq!(regex.is_match(&line), Ok(false));
    assert_eq!(regex.is_match(&format!("{line}\nba")), Ok(true));
}

#[test]
fn removing_matches_passes_over_empty_ones() {
    let regex = JsRegex::new(r"\d*", false, false).unwrap();
    assert_eq!(regex.remove_all("1é22b3").unwrap(), "éb");
    assert_eq!(regex.remove_all(&"é1".repeat(200)).unwrap(), "é".repeat(200));
}

#[test]
fn the_backtracker_the_automaton_and_the_literals_agree() {
    const ATOMS: [&str; 12] =
        ["a", "b", "Ab", "é", ".", r"\w", "[^a]", "(a|bc)", "(?:ab)", "^", "$", r"\b"];
    for seed in 0..400 {
        let random = &mut SmallRng::seed_from_u64(seed);
        let ignore_case = random.random();
        let mut draw = |options: &[&'static str]| *options.choose(random).unwrap();
        let pattern: String = (0..3)
            .flat_map(|_| [draw(&ATOMS), draw(&["", "", "", "*", "+", "??", "{2}", "|"])])
            .collect();
        let Ok((regex, required)) = JsRegex::with_literals(&pattern, ignore_case) else { continue };
        for _ in 0..20 {
            let text: String = (0..5).map(|_| draw(&["a", "b", "bc", "A", "É", " ", ""])).collect();
            let backtracked = Search::new(&regex.program, &text, usize::MAX).find(0).ok().unwrap();
            assert_eq!(
                backtracked,
                regex.automaton().unwrap().find(&text, 0),
                "seed {seed}: {pattern} on {text}"
            );
            let holds = |literal: &Literal| {
                let (text, wanted) = (text.to_lowercase(), literal.text.to_lowercase());
                match literal.position {
                    Position::Whole => text == wanted,
                    Position::Start => text.starts_with(&wanted),
                    Position::End => text.ends_with(&wanted),
                    Position::Anywhere => text.contains(&wanted),
                }
            };
            assert!(
                backtracked.is_none() || required.iter().all(|any| any.iter().any(holds)),
                "seed {seed}: {pattern} on {text}"
            );
        }
    }
}
