//! Rewrites the ways that Mountebank's and Rift's users spell flags into the one that clap reads.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Command};
use serde_json::{Map, Value};

/// The flag called `name` on any command, whatever its letter case and dashes.
pub fn find_flag<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    let letters = |name| {
        str::bytes(name).filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    };
    find(command, &|flag| flag.get_long().is_some_and(|long| letters(long).eq(letters(name))))
}

fn find<'a>(command: &'a Command, wanted: &dyn Fn(&'a Arg) -> bool) -> Option<&'a Arg> {
    let own = command.get_arguments().find(|flag| wanted(flag));
    own.or_else(|| command.get_subcommands().find_map(|nested| find(nested, wanted)))
}

pub fn is_switch(flag: &Arg) -> bool {
    matches!(flag.get_action(), ArgAction::SetTrue)
}

#[derive(Debug, Default, PartialEq)]
pub struct Respelled {
    /// Commands and operands, then the known flags, each as one `--name=value` word.
    pub known: Vec<OsString>,
    /// Long flags that no command has, each with its value.
    pub unknown: Vec<(String, Value)>,
}

impl Respelled {
    pub fn new(command: &Command, mut words: Vec<OsString>) -> Self {
        let mut respelled = Self::default();
        let verbatim = words.split_off(words.iter().take_while(|word| *word != "--").count());
        let mut words = words.into_iter().peekable();
        while let Some(word) = words.next() {
            let Some((name, attached)) = word.to_str().and_then(split_flag) else {
                respelled.known.push(word);
                continue;
            };
            let is_operand = |next: &OsString| !next.as_encoded_bytes().starts_with(b"-");
            let is_value =
                |next: &OsString| is_operand(next) && command.find_subcommand(next).is_none();
            let attached = attached.map(OsString::from);
            let flag = match name.strip_prefix("--") {
                Some(long) => find_flag(command, long),
                None => find(command, &|flag| flag.get_short() == name.chars().nth(1)),
            };
            let negated = name.strip_prefix("--no-").and_then(|rest| find_flag(command, rest));
            match (flag, negated.filter(|flag| is_switch(flag))) {
                // Mountebank's `-h` takes a host, so only a bare one asks for help.
                _ if name == "-h" && attached.is_none() && !words.peek().is_some_and(is_value) => {
                    respelled.known.push("--help".into());
                }
                (Some(flag), _) if is_switch(flag) => {
                    let is_boolean = |next: &OsString| next == "true" || next == "false";
                    respelled.keep(flag, attached.or_else(|| words.next_if(is_boolean)));
                }
                // Its value is optional, so the next word is an operand of the command.
                (Some(flag), _) if flag.is_require_equals_set() => respelled.keep(flag, attached),
                (Some(flag), _) if flag.get_action().takes_values() => {
                    respelled.keep(flag, attached.or_else(|| words.next_if(is_operand)));
                }
                (None, Some(switch)) => respelled.keep(switch, Some("false".into())),
                (None, None) if name.starts_with("--") && name != "--version" => {
                    let value = attached.or_else(|| words.next_if(is_value));
                    let value =
                        value.map_or(Value::Bool(true), |text| scalar(&text.to_string_lossy()));
                    respelled.unknown.push((name[2..].to_owned(), value));
                }
                _ => respelled.known.push(word),
            }
        }
        // With every flag after the command, repeats on both sides of it add up.
        respelled.known.sort_by_key(|word| word.as_encoded_bytes().starts_with(b"--"));
        respelled.known.extend(verbatim);
        respelled
    }

    fn keep(&mut self, flag: &Arg, value: Option<OsString>) {
        let mut word = OsString::from(format!("--{}", flag.get_long().unwrap_or_default()));
        if let Some(value) = value {
            word.push("=");
            word.push(value);
        }
        self.known.push(word);
    }

    /// The last value given to a known flag.
    pub fn value_of(&self, long: &str) -> Option<&str> {
        let prefix = format!("--{long}=");
        self.known.iter().rev().find_map(|word| word.to_str()?.strip_prefix(&prefix))
    }
}

/// The name, with its dashes, and any `=value` of a long flag or of one short flag.
fn split_flag(word: &str) -> Option<(&str, Option<&str>)> {
    let (name, value) =
        word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    let is_flag = name.starts_with("--") || (name.starts_with('-') && name.len() == 2);
    is_flag.then_some((name, value))
}

/// Numbers and booleans reach a formatter as such, as they do under Mountebank.
fn scalar(text: &str) -> Value {
    let parsed = text.parse::<Value>().ok();
    parsed.filter(|value| value.is_number() || value.is_boolean()).unwrap_or_else(|| text.into())
}

/// Flags as a formatter reads them: under the name as written, and in camel case.
pub fn formatter_options(flags: Vec<(String, Value)>) -> Map<String, Value> {
    let mut options = Map::new();
    for (name, value) in flags {
        let mut words = name.split('-');
        let first = words.next().unwrap_or_default().to_owned();
        let camel_case = words.fold(first, |mut joined, word| {
            let mut letters = word.chars();
            joined.extend(letters.next().map(|initial| initial.to_ascii_uppercase()));
            joined + letters.as_str()
        });
        options.insert(camel_case, value.clone());
        options.insert(name, value);
    }
    options
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn respell(line: &str) -> Respelled {
        Respelled::new(
            &super::super::commands::definition(),
            line.split(' ').map(Into::into).collect(),
        )
    }

    fn known(line: &str) -> String {
        respell(line).known.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn letter_case_and_dashes_do_not_matter() {
        assert_eq!(
            known("--apikey k --localOnly --no-log-file save --removeProxies"),
            "save --api-key=k --local-only --nologfile --remove-proxies"
        );
    }

    #[test]
    fn a_switch_takes_a_boolean_but_not_a_command() {
        assert_eq!(known("-i false --mock stop"), "stop --allow-injection=false --mock");
        assert_eq!(known("--no-debug --noParse"), "--debug=false --no-parse");
    }

    #[test]
    fn a_flag_whose_value_is_optional_leaves_the_next_word_to_the_command() {
        assert_eq!(known("stats --watch 4545"), "stats 4545 --watch");
        assert_eq!(known("stats --watch=2 4545"), "stats 4545 --watch=2");
    }

    #[test]
    fn short_h_is_the_host_unless_bare() {
        assert_eq!(known("start -h localhost"), "start --host=localhost");
        assert_eq!(known("save -h"), "save --help");
        assert_eq!(known("-h save"), "save --help");
    }

    #[test]
    fn unknown_flags_are_set_aside_with_their_values() {
        let respelled = respell("--page-size 3 --dry start --tag=a -- --later");
        assert_eq!(respelled.known, ["start", "--", "--later"]);
        let options = Value::from(formatter_options(respelled.unknown));
        assert_eq!(options, json!({"pageSize": 3, "page-size": 3, "dry": true, "tag": "a"}));
    }
}
