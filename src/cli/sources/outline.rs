//! Where each value of a JSON or YAML text begins, so that a JSON path can be given a line.

use serde_saphyr::granit_parser::{Event, Parser};

pub struct Outline {
    /// Of the value's key, if it has one, in bytes from the start of the text.
    offset: usize,
    /// Members by name; items have none.
    children: Vec<(Option<String>, Outline)>,
}

struct Open {
    outline: Outline,
    is_mapping: bool,
    /// The key that was read and still awaits its value.
    key: Option<(String, usize)>,
}

impl Outline {
    /// Reads JSON as the YAML that it also is. The text has been parsed before, so its depth is
    /// within bounds.
    pub fn of(text: &str) -> Option<Self> {
        let mut open: Vec<Open> = Vec::new();
        for event in Parser::new_from_str(text) {
            let (event, span) = event.ok()?;
            let leaf = Self { offset: span.start.byte_offset()?, children: Vec::new() };
            let (mut outline, scalar) = match event {
                Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                    let is_mapping = matches!(event, Event::MappingStart { .. });
                    open.push(Open { outline: leaf, is_mapping, key: None });
                    continue;
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => (open.pop()?.outline, None),
                Event::Scalar { value, .. } => (leaf, Some(value)),
                Event::Alias { .. } => (leaf, None),
                _ => continue,
            };
            let Some(parent) = open.last_mut() else { return Some(outline) };
            match parent.key.take() {
                Some((key, offset)) => {
                    outline.offset = offset;
                    parent.outline.children.push((Some(key), outline));
                }
                None if parent.is_mapping => {
                    parent.key = Some((scalar.unwrap_or_default().into_owned(), outline.offset));
                }
                None => parent.outline.children.push((None, outline)),
            }
        }
        None
    }

    /// The offset of the deepest value on `path` that the text has. A path names the stored form,
    /// which can go deeper than what was written.
    pub fn offset_of(&self, path: &str) -> usize {
        let steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
        let mut reached = self;
        for step in steps {
            let Some(child) = reached.child(step) else { break };
            reached = child;
        }
        reached.offset
    }

    fn child(&self, step: &str) -> Option<&Self> {
        let member = |name| self.children.iter().rfind(|(key, _)| key.as_deref() == Some(name));
        let item =
            || self.children.get(step.parse::<usize>().ok()?).filter(|(key, _)| key.is_none());
        let older_name = match step {
            "behaviors" => "_behaviors",
            "predicates" => "rules",
            same => same,
        };
        item().or_else(|| member(step)).or_else(|| member(older_name)).map(|(_, child)| child)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'a>(text: &'a str, path: &str) -> &'a str {
        text[Outline::of(text).unwrap().offset_of(path)..].lines().next().unwrap()
    }

    #[test]
    fn finds_values_in_json_indented_with_tabs() {
        let text =
            "{\n\t\"é\": \"\\ud83d\\ude00\",\n\t\"stubs\":[\n\t\t{},\n\t\t{\"id\":2}\n\t]\n}";
        assert_eq!(found(text, "stubs[1].id"), "\"id\":2}");
    }

    #[test]
    fn stops_at_the_deepest_value_that_was_written() {
        let text = "- responses:\n    - is: {}\n      _behaviors:\n        wait: -1\n";
        assert_eq!(found(text, "[0].responses[0].behaviors[0].wait"), "_behaviors:");
    }
}
