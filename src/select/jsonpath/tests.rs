use super::*;

const SHOP: &str = r#"{"name": "top", "none": "", "odd.key": "a\"b", "items": [
    {"name": "pen", "price": 1.50, "tags": ["x", "y"]}, {"name": "ink", "price": 12, "code": "12"}, {"name": "pad", "price": 3}]}"#;

#[test]
fn selectors_follow_the_jsonpath_plus_dialect() {
    for (selector, expected) in [
        ("name", "top"),
        ("$['odd.key']", "a\"b"),
        ("$..name", "top pen ink pad"),
        ("$.items[0]", r#"{"name":"pen","price":1.5,"tags":["x","y"]}"#),
        ("$.items[-1].name", ""),
        ("$.items[-1:].name", "pad"),
        ("$.items[::2].name", "pen pad"),
        ("$.items[2,0][name,price]", "pad 3 pen 1.5"),
        ("$.items.length", "3"),
        ("$[name,none].length", "3"),
        ("$.items[(@.length-1)].name", "pad"),
        ("$.items[?(@.price < 10 && !@.tags)].name", "pad"),
        ("$.items[?(@.code == 12)].name", "ink"),
        ("$.items[?(@.code === 12)].name", ""),
        ("$.items[?(@.name.match(/^P[/e]/i))].price", "1.5"),
        ("$.items[?(@.tags && @.tags.includes('y'))].name", "pen"),
        ("$.items[?(@.tags.length)].name", ""),
        ("$..code^.name", "ink"),
        ("$.items[1].*~", "name price code"),
        ("$.items[1].*@number()", "12"),
        ("$.items[", ""),
    ] {
        assert_eq!(
            JsonPath::new(selector).select_text(SHOP).unwrap().join(" "),
            expected,
            "{selector}"
        );
    }
}

#[test]
fn malformed_json_has_no_hits_and_deep_json_is_refused() {
    let path = JsonPath::new("$");
    for text in ["", "{", "[1,]", "{} x", "NaN", &"7".repeat(5_000)] {
        assert!(path.select_text(text).unwrap().is_empty(), "{text}");
    }
    assert_eq!(path.select_text(&"[".repeat(100_000)).unwrap_err().status(), 413);
}

#[test]
fn an_intricate_filter_is_an_error_and_does_not_overflow_the_stack() {
    for part in ["(", "!", "1+", "1?1:", "@[", "@.a+"] {
        let path = JsonPath::new(&format!("$[?({}1)]", part.repeat(50_000)));
        assert!(path.select_text("[1]").unwrap_err().message.contains("too many parts"), "{part}");
    }
}

#[test]
fn a_number_too_large_for_a_double_stays_json() {
    let hits = JsonPath::new("$.a").select_text(r#"{"a": [1e2, -3e999]}"#).unwrap();
    assert_eq!(hits.join(" "), "[100,-3e999]");
}

#[test]
fn half_a_surrogate_pair_is_still_json() {
    let text = r#"{"a": ["cut \ud83d", "\uDE00\ud83d\ud83d\ude00", "\\ud83d\é"], "b": "plain"}"#;
    let strings = |text: &str| JsonPath::new("$[a,b]").select_text(text).unwrap().join(" ");
    assert_eq!(strings(text), "", "a bad escape is not mended");
    assert_eq!(strings(&text.replace(r"\é", "")), r#"["cut �","��😀","\\ud83d"] plain"#);
}

#[test]
fn a_number_too_long_to_read_is_refused_and_not_a_miss() {
    let text = format!(r#"{{"a": 1, "b": {}}}"#, "7".repeat(4_301));
    assert_eq!(JsonPath::new("$.a").select_text(&text).unwrap_err().status(), 413);
}
