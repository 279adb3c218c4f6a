//! Reads a script without running it, to learn what it can reach.
//!
//! The answer decides where the script runs and how much of the request is built for it, so every
//! doubt resolves to "it may reach everything".

mod lines;
mod scope;
mod shape;
#[cfg(test)]
mod tests;
mod tokens;

pub(super) use self::lines::{line_of_empty_loop, line_of_only_throw};
pub(super) use self::shape::{RiftShape, lacks_entry_point, starts_as_function};
use self::tokens::{Kind, Tokens};
use super::{Hook, javascript};

/// The members of an object that a script may read.
#[derive(Clone, Debug, PartialEq)]
pub enum Members {
    All,
    Only(Vec<Box<str>>),
}

impl Members {
    const NONE: Self = Self::Only(Vec::new());

    pub fn has(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|known| **known == *name),
        }
    }

    /// Notes a use of `object.a.b`, which is then called if `called`.
    fn note(&mut self, path: &[&str], called: bool) {
        match path {
            // A method gets its whole object as `this`.
            [name, rest @ ..] if !(called && rest.is_empty()) => self.add(name),
            _ => *self = Self::All,
        }
    }

    fn add(&mut self, name: &str) {
        if !self.has(name)
            && let Self::Only(names) = self
        {
            names.push(name.into());
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Needs {
    /// It may reach its imposter's `state`.
    pub state: bool,
    /// It may reach what all imposters share: `global`, users' modules, or files that it rewrites.
    pub global: bool,
    pub config: Members,
    pub request: Members,
    pub response: Members,
    pub(super) callback: bool,
}

/// What an argument of a hook holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Config,
    Request,
    Response,
    State,
    LegacyState,
    Logger,
    Callback,
    Data,
}

impl Hook {
    pub(super) fn arguments(self) -> &'static [Role] {
        use Role::*;
        match self {
            Self::Response => &[Config, LegacyState, Logger, Callback, State],
            Self::Predicate => &[Config, Logger, State],
            Self::Decorate => &[Config, Response, Logger],
            Self::Generator | Self::Rift => &[Config],
            Self::Wait => &[],
            Self::EndOfRequest => &[Data, Logger],
        }
    }

    /// Names that Mountebank leaves in a script's scope, which some use without declaring them.
    pub(super) fn ambient(self) -> &'static [(&'static str, Role)] {
        use Role::*;
        match self {
            Self::Response => &[
                ("config", Config),
                ("request", Request),
                ("imposterState", State),
                ("injectState", LegacyState),
                ("done", Callback),
            ],
            Self::Predicate => {
                &[("config", Config), ("request", Request), ("imposterState", State)]
            }
            Self::Decorate => {
                &[("config", Config), ("response", Response), ("imposterState", State)]
            }
            Self::Generator => &[("config", Config), ("request", Request)],
            Self::Wait => &[("request", Request)],
            Self::EndOfRequest | Self::Rift => &[],
        }
    }

    fn has_state(self) -> bool {
        matches!(self, Self::Response | Self::Predicate | Self::Decorate)
    }
}

impl Needs {
    const NOTHING: Self = Self {
        state: false,
        global: false,
        config: Members::NONE,
        request: Members::NONE,
        response: Members::NONE,
        callback: false,
    };

    pub(super) fn whole_request() -> Self {
        let all = || Members::All;
        Self { config: all(), request: all(), response: all(), callback: true, ..Self::NOTHING }
    }

    pub(super) fn of(hook: Hook, source: &str) -> Self {
        let mut needs = match Tokens::of(source) {
            Some(tokens) => Self::read(hook, &tokens),
            None => Self { state: true, global: true, ..Self::whole_request() },
        };
        needs.state &= hook.has_state();
        needs.global &= hook != Hook::Rift;
        needs
    }

    fn read(hook: Hook, tokens: &Tokens<'_>) -> Self {
        let mut needs = Self::NOTHING;
        let declared = scope::declared(tokens);
        let mut roles: Vec<(&str, Role)> = hook.ambient().to_vec();
        let (parameters, body) = match hook {
            Hook::Rift => {
                roles.push(("ctx", Role::Config));
                let respond = (0..tokens.len()).find(|&at| tokens.at(at) == "respond");
                if respond.is_some_and(|at| {
                    (1..=3).map(|step| tokens.at(at + step)).ne(["(", "ctx", ")"])
                }) {
                    needs.escape();
                }
                (Vec::new(), 0)
            }
            _ => scope::signature(tokens).unwrap_or_else(|| {
                needs.escape();
                (Vec::new(), 0)
            }),
        };
        for (&at, &role) in parameters.iter().zip(hook.arguments()) {
            match tokens.variable(at) {
                Some(name) => {
                    roles.retain(|(ambient, _)| *ambient != name);
                    roles.push((name, role));
                }
                None if tokens.at(at) == "..." => needs.escape(),
                None => needs.destructure(role, tokens, at),
            }
        }

        for index in 0..tokens.len() {
            needs.global |= matches!(tokens.at(index), "writeFileSync" | "writeFile")
                || (tokens.at(index) == "constructor" && tokens.is_member(index));
            let Some(name) = tokens.variable(index) else { continue };
            let (path, end) = tokens.path_after(index);
            let is_parameter = parameters.contains(&index)
                || (tokens.at(index.wrapping_sub(2)) == "respond" && tokens.at(end + 1) == "{");
            if is_parameter {
                continue;
            }
            if matches!(name, "arguments" | "eval") {
                needs.escape();
            }
            if let Some(&(_, role)) = roles.iter().find(|(bound, _)| *bound == name) {
                match declared_pattern(tokens, index).filter(|_| path.is_empty()) {
                    Some(pattern) => needs.destructure(role, tokens, pattern),
                    None => needs.note(role, &path, matches!(tokens.at(end), "(" | "?.")),
                }
            } else if name == "require" {
                let module = tokens.of_kind(index + 2, Kind::Quoted);
                let is_plain = tokens.at(index + 1) == "(" && tokens.at(index + 3) == ")";
                needs.global |= !(is_plain && module.is_some_and(javascript::is_node_module));
            } else if !declared.contains(name) && !scope::is_keyword(name) {
                // A name that nothing here defines can only have come from another script.
                needs.global |= !scope::is_built_in(name) || tokens.is_assigned(index, end);
            }
        }
        if may_return_a_value(tokens, body) {
            needs.response = Members::All;
        }
        needs
    }

    /// The script may get at all of its arguments.
    fn escape(&mut self) {
        *self = Self { state: true, global: self.global, ..Self::whole_request() };
    }

    fn note(&mut self, role: Role, path: &[&str], called: bool) {
        match (role, path) {
            (Role::Request, _) => self.request.note(path, called),
            (Role::Response, _) => self.response.note(path, called),
            (Role::State | Role::LegacyState, _) => self.state = true,
            (Role::Callback, _) => self.callback = true,
            (Role::Logger | Role::Data, _) => {}
            (Role::Config, []) => self.escape(),
            (Role::Config, [name, rest @ ..]) => {
                self.config.add(name);
                match *name {
                    "request" => self.note(Role::Request, rest, called),
                    "response" => self.note(Role::Response, rest, called),
                    "state" => self.state = true,
                    "callback" => self.callback = true,
                    _ if called && rest.is_empty() => self.escape(),
                    _ => {}
                }
            }
        }
    }

    /// Notes that the value of `role` is taken apart by the pattern that opens at `open`.
    fn destructure(&mut self, role: Role, tokens: &Tokens<'_>, open: usize) {
        if tokens.at(open) != "{" {
            return self.note(role, &[], false);
        }
        for item in scope::items(tokens, open) {
            self.note(role, tokens.of_kind(item, Kind::Word).as_slice(), false);
        }
    }
}

/// Where the pattern opens, if the variable at `index` is the whole right side of `const {…} = x;`.
fn declared_pattern(tokens: &Tokens<'_>, index: usize) -> Option<usize> {
    let open = tokens.partner(index.checked_sub(2)?);
    let is_declaration = matches!(tokens.before(open), "const" | "let" | "var")
        && tokens.at(open) == "{"
        && tokens.before(index) == "=";
    let follows = tokens.at(index + 1);
    let ends = matches!(follows, ";" | ",") || tokens.of_kind(index + 1, Kind::Word).is_some();
    (is_declaration && ends).then_some(open)
}

/// Whether a function whose parameters end before `body` could return anything.
fn may_return_a_value(tokens: &Tokens<'_>, body: usize) -> bool {
    (tokens.at(body) == "=>" && tokens.at(body + 1) != "{")
        || (body..tokens.len())
            .any(|at| tokens.at(at) == "return" && !matches!(tokens.at(at + 1), ";" | "}"))
}
