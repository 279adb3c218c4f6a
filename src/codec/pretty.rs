//! Indents compact JSON text as `JSON.stringify` does, without building a tree.

/// `compact` must be valid JSON with no whitespace outside its strings.
pub fn indent(compact: &[u8], width: usize) -> Vec<u8> {
    let mut out = Vec::with_capacity(compact.len() * 3);
    let mut line_start = vec![b'\n'];
    let mut at = 0;
    while let Some(&byte) = compact.get(at) {
        let mut next = at + 1;
        match byte {
            b'"' => {
                next = end_of_string(compact, next);
                out.extend_from_slice(&compact[at..next]);
            }
            b'{' | b'[' if matches!(compact.get(next), Some(b'}' | b']')) => {
                next += 1;
                out.extend_from_slice(&compact[at..next]);
            }
            b'{' | b'[' => {
                line_start.resize(line_start.len() + width, b' ');
                out.push(byte);
                out.extend_from_slice(&line_start);
            }
            b'}' | b']' => {
                line_start.truncate(line_start.len().saturating_sub(width));
                out.extend_from_slice(&line_start);
                out.push(byte);
            }
            b',' => {
                out.push(byte);
                out.extend_from_slice(&line_start);
            }
            b':' => out.extend_from_slice(b": "),
            _ => out.push(byte),
        }
        at = next;
    }
    out
}

/// The position after the closing quote of the string whose content starts at `at`.
fn end_of_string(text: &[u8], mut at: usize) -> usize {
    // Most strings are a few bytes long, too short for a vector search to pay.
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::Value;

    fn any_json() -> impl Strategy<Value = Value> {
        let text = || r#"[a{}\[\]:,"\\ é\n]{0,6}"#;
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            text().prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn indenting_text_equals_printing_the_tree(value in any_json()) {
            let indented = super::indent(value.to_string().as_bytes(), 2);
            prop_assert_eq!(indented, serde_json::to_vec_pretty(&value).unwrap());
        }
    }
}
