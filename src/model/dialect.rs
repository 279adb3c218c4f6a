//! The few points where Mountebank and Rift give valid input different meanings.

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Dialect {
    /// JSON bodies go out compact, with sorted keys and `Content-Type: application/json`.
    pub compact_json: bool,
    /// A bare `copy` or `lookup` token means the regex's first group rather than its whole match.
    pub first_group: bool,
    /// `DELETE /imposters/{port}/requests` clears the journal rather than the proxy recordings.
    pub requests_means_journal: bool,
    /// Errors carry the status in `code` and their name in `type`.
    pub rift_errors: bool,
    /// Successful responses carry Rift's `x-rift-*` marker headers.
    pub markers: bool,
}

impl Dialect {
    pub const MOUNTEBANK: Self = Self::all(false);
    pub const RIFT: Self = Self::all(true);

    const fn all(rift: bool) -> Self {
        Self {
            compact_json: rift,
            first_group: rift,
            requests_means_journal: rift,
            rift_errors: rift,
            markers: rift,
        }
    }

    pub fn name(self) -> &'static str {
        if self == Self::RIFT { "rift" } else { "mountebank" }
    }
}
