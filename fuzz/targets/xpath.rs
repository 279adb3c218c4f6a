//! A selector, then a document. A plain path finds what the general evaluator finds.
#![no_main]

use fissure::select::XPath;
use fissure::select::xml::Xml;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((selector, text)) = fissure_fuzz::first_line_and_rest(input) else { return };
    let _ = Xml::parse(text, true);
    let namespaces = json!({"p": "urn:shop"});
    let Ok(path) = XPath::new(selector, &namespaces) else { return };
    let found = path.select_text(text);
    // Brackets change nothing but the way that it is followed.
    if path.is_plain()
        && let Ok(general) = XPath::new(&format!("({selector})"), &namespaces)
        && let Ok(expected) = general.select_text(text)
    {
        assert!(!general.is_plain());
        assert_eq!(found, Ok(expected));
    }
});
