//! Users' scripts: JavaScript on QuickJS, Rhai, and EJS templates.

mod source;

pub use source::{Hook, Language, Script, require_injection};
