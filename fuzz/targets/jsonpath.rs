//! A selector, then a document. The hits do not depend on how the document is laid out, and the
//! document reads as it does with `serde_json`.
#![no_main]

use fissure::select::JsonPath;
use fissure::select::json::Tape;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((selector, text)) = fissure_fuzz::first_line_and_rest(input) else { return };
    let path = JsonPath::new(selector);
    let _ = JsonPath::folding(selector, true, true).select_text(text);
    let Ok(document @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(text) else {
        return;
    };
    let (compact, indented) = (document.to_string(), format!("{document:#}"));
    assert_eq!(path.select_text(&compact), path.select_text(&indented));

    let tape = Tape::parse(text).expect("within bounds").expect("JSON");
    let read: Value = serde_json::from_str(&tape.root(text).to_text()).expect("JSON");
    assert!(is_alike(&read, &document), "{read}");
});

/// Numbers are respelled as JavaScript would, so only their presence is compared.
fn is_alike(read: &Value, written: &Value) -> bool {
    match (read, written) {
        (Value::Array(read), Value::Array(written)) => {
            read.len() == written.len() && read.iter().zip(written).all(|(a, b)| is_alike(a, b))
        }
        (Value::Object(read), Value::Object(written)) => {
            read.len() == written.len()
                && written.iter().all(|(key, it)| read.get(key).is_some_and(|a| is_alike(a, it)))
        }
        _ => written.is_number() || read == written,
    }
}
