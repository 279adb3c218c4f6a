//! Users' scripts: JavaScript on QuickJS, Rhai, and EJS templates.
//!
//! An [`Engine`] runs [`Job`]s. Whatever a script needs from outside, it asks of its [`Host`].

mod analysis;
mod engine;
mod failure;
mod host;
mod javascript;
pub mod rift;
mod source;

pub use analysis::{Members, Needs};
pub use engine::{Engine, Input, Job, Library, StateKey};
pub use failure::{Failure, Outcome};
pub use host::{CallId, Event, FileReply, FileRequest, Handle, Host, HttpCall, Level, Operation};
pub use source::{Hook, Language, Script, require_injection, time_limit};
