//! Reading a response's options, so that every refusal and warning names its key.

use serde_json::Value;

use crate::model::json::to_text;
use crate::model::size::parse_size;
use crate::model::{Problem, Protocol};

/// One message for each thing that was accepted but has no effect.
pub(super) type Warnings = Vec<String>;

/// A value and its path inside the response, such as `_rift.fault.latency`.
#[derive(Clone)]
pub(super) struct Written<'a> {
    pub value: &'a Value,
    pub path: String,
}

impl<'a> Written<'a> {
    pub(super) fn root(value: &'a Value) -> Self {
        Self { value, path: String::new() }
    }

    /// The member of this name, unless it is absent or null.
    pub(super) fn get(&self, key: &str) -> Option<Self> {
        let value = self.value.get(key).filter(|value| !value.is_null())?;
        let dot = if self.path.is_empty() { "" } else { "." };
        Some(Self { value, path: format!("{}{dot}{key}", self.path) })
    }

    pub(super) fn require(&self, key: &str) -> Result<Self, Problem> {
        self.get(key).ok_or_else(|| self.refuse(format!("{} needs `{key}`", self.path)))
    }

    pub(super) fn items(&self) -> Result<impl Iterator<Item = Self>, Problem> {
        let items = self.value.as_array().ok_or_else(|| self.must_be("an array"))?;
        let item = |(index, value)| Self { value, path: format!("{}[{index}]", self.path) };
        Ok(items.iter().enumerate().map(item))
    }

    pub(super) fn text(&self) -> Result<&'a str, Problem> {
        self.value.as_str().ok_or_else(|| self.must_be("a string"))
    }

    /// The boolean member of this name, if it is given.
    pub(super) fn flag(&self, key: &str) -> Result<Option<bool>, Problem> {
        let flag = |it: Self| it.value.as_bool().ok_or_else(|| it.must_be("true or false"));
        self.get(key).map(flag).transpose()
    }

    /// A number of bytes, bare or with a unit.
    pub(super) fn size(&self) -> Result<u64, Problem> {
        parse_size(&to_text(self.value))
            .ok_or_else(|| self.must_be("a size such as 512 or \"2MiB\""))
    }

    pub(super) fn refuse(&self, message: impl Into<String>) -> Problem {
        Problem::bad_data(message).with_source(self.value).within(&self.path)
    }

    pub(super) fn must_be(&self, wanted: &str) -> Problem {
        self.refuse(format!("{} must be {wanted}, not {}", self.path, self.value))
    }

    pub(super) fn require_http(&self, protocol: Protocol) -> Result<(), Problem> {
        match protocol.is_http() {
            true => Ok(()),
            false => Err(self.refuse(format!("{} needs an http or https imposter", self.path))),
        }
    }

    /// Checks that this is an object, and notes each of its keys that is not among `known`.
    pub(super) fn warn_of_unknown(
        &self,
        known: &[&str],
        warnings: &mut Warnings,
    ) -> Result<(), Problem> {
        let members = self.value.as_object().ok_or_else(|| self.must_be("an object"))?;
        warnings.extend(members.keys().filter(|key| !known.contains(&key.as_str())).map(|key| {
            format!("unknown key `{key}` in {}, which takes {}", self.path, known.join(", "))
        }));
        Ok(())
    }

    /// Checks that this is an object with no keys but the `known`.
    pub(super) fn refuse_unknown(&self, known: &[&str]) -> Result<(), Problem> {
        let mut unknown = Warnings::new();
        self.warn_of_unknown(known, &mut unknown)?;
        unknown.into_iter().next().map_or(Ok(()), |message| Err(self.refuse(message)))
    }
}
