//! A response with holes that is filled as a JSON value, for a script or a recording to take over.

use serde_json::{Map, Value};

use super::Draws;
use super::failure::Failure;
use super::filler::Filler;
use super::form::compile_text_body;
use super::text::{Escape, Text};
use super::tokens::Vocabulary;

/// The places in a value that hold tokens.
#[derive(Default)]
pub(super) struct Draft {
    /// For a string.
    text: Option<Text>,
    /// For an array or an object, by the position of the entry.
    entries: Vec<Entry>,
}

struct Entry {
    position: usize,
    key: Option<Text>,
    value: Draft,
}

impl Draft {
    /// The names of the top-level fields hold no tokens.
    pub(super) fn compile(fields: &Value, vocabulary: Vocabulary<'_>) -> Self {
        let members = fields.as_object().into_iter().flatten();
        Self::of_entries(members.map(|(name, value)| {
            let vocabulary = vocabulary.in_field(name);
            let draft = match (name.as_str(), value) {
                ("body", Value::String(text)) if vocabulary.may_find(text) => {
                    Self::of_text(Some(compile_text_body(text, &fields["headers"], vocabulary)))
                }
                ("body", _) => Self::of_value(value, Escape::JsonLater, vocabulary),
                ("headers", _) => Self::of_value(value, Escape::HeaderText, vocabulary),
                _ => Self::of_value(value, Escape::None, vocabulary),
            };
            (None, draft)
        }))
    }

    fn of_value(value: &Value, escape: Escape, vocabulary: Vocabulary<'_>) -> Self {
        let text =
            |text: &str| vocabulary.may_find(text).then(|| Text::compile(text, escape, vocabulary));
        let inner = |value| Self::of_value(value, escape, vocabulary);
        match value {
            Value::String(string) => Self::of_text(text(string)),
            Value::Array(items) => Self::of_entries(items.iter().map(|item| (None, inner(item)))),
            Value::Object(members) => {
                Self::of_entries(members.iter().map(|(key, value)| (text(key), inner(value))))
            }
            _ => Self::default(),
        }
    }

    fn of_text(text: Option<Text>) -> Self {
        Self { text: text.filter(|text| !text.is_fixed()), entries: Vec::new() }
    }

    fn of_entries(entries: impl Iterator<Item = (Option<Text>, Self)>) -> Self {
        let entries = entries.enumerate().filter_map(|(position, (key, value))| {
            let key = key.filter(|key| !key.is_fixed());
            (key.is_some() || !value.is_empty()).then_some(Entry { position, key, value })
        });
        Self { text: None, entries: entries.collect() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.is_none() && self.entries.is_empty()
    }

    pub(super) fn each_text(&self, visit: &mut dyn FnMut(&Text)) {
        self.text.iter().for_each(&mut *visit);
        for entry in &self.entries {
            entry.key.iter().for_each(&mut *visit);
            entry.value.each_text(visit);
        }
    }

    /// Fills the tokens of `value`, which is the one that this was compiled from, or a copy.
    pub(super) fn fill(
        &self,
        value: &mut Value,
        filler: &Filler,
        draws: &mut Draws,
    ) -> Result<(), Failure> {
        if let Some(text) = &self.text {
            *value = filler.string(text, draws)?.into();
        }
        match value {
            Value::Array(items) => self
                .entries
                .iter()
                .try_for_each(|entry| entry.value.fill(&mut items[entry.position], filler, draws)),
            Value::Object(members) => self.fill_members(members, filler, draws),
            _ => Ok(()),
        }
    }

    fn fill_members(
        &self,
        members: &mut Map<String, Value>,
        filler: &Filler,
        draws: &mut Draws,
    ) -> Result<(), Failure> {
        let mut entries = self.entries.iter().peekable();
        let mut new_keys = Vec::new();
        for (position, value) in members.values_mut().enumerate() {
            let Some(entry) = entries.next_if(|entry| entry.position == position) else { continue };
            entry.value.fill(value, filler, draws)?;
            if let Some(key) = &entry.key {
                new_keys.push((position, filler.string(key, draws)?));
            }
        }
        if !new_keys.is_empty() {
            let mut renamed: Vec<_> = std::mem::take(members).into_iter().collect();
            new_keys.into_iter().for_each(|(position, key)| renamed[position].0 = key);
            members.extend(renamed);
        }
        Ok(())
    }
}
