//! A config's text: its syntax, and the file and line behind any part of it.

use std::sync::OnceLock;

use serde_json::Value;

use super::outline::Outline;
use crate::actors::scripts::config::Rendered;
use crate::limits;
use crate::model::Problem;

pub enum Content {
    Plain(String),
    Rendered(Rendered),
}

pub struct Text {
    pub name: String,
    content: Content,
    /// Both are built only when there is something to report.
    outline: OnceLock<Option<Outline>>,
    line_starts: OnceLock<Vec<usize>>,
}

impl Text {
    pub fn new(name: String, content: Content) -> Self {
        Self { name, content, outline: OnceLock::new(), line_starts: OnceLock::new() }
    }

    fn as_str(&self) -> &str {
        match &self.content {
            Content::Plain(text) => text,
            Content::Rendered(rendered) => &rendered.text,
        }
    }

    /// JSON or YAML, by the first character and not by the file's extension.
    pub fn parse(&self) -> Result<Value, Problem> {
        match self.as_str().trim_start().chars().next() {
            None => Err(Problem::bad_data(format!(
                "{} is empty; write {{\"imposters\": []}} for a config with no imposters",
                self.name
            ))),
            Some('{' | '[' | '/') => self.parse_json(),
            Some(_) => self.parse_yaml(),
        }
    }

    pub fn parse_json(&self) -> Result<Value, Problem> {
        serde_json::from_str(self.as_str()).map_err(|error| {
            let offset = self.line_start(error.line()) + error.column().saturating_sub(1);
            let offset = self.as_str().floor_char_boundary(offset);
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            // The parser notices a trailing comma only at the bracket, which may be lines later.
            let comma = self.as_str()[..offset].rfind(',').filter(|_| cause == "trailing comma");
            let offset = comma.unwrap_or(offset);
            let fix = match self.as_str()[offset..].chars().next() {
                _ if error.is_eof() => "; a closing bracket, brace or quote is missing",
                _ if cause.starts_with("control character") => r"; write it as \n or \t",
                _ if cause == "trailing comma" => "; remove it",
                Some('/' | '#') => "; JSON has no comments, but <%# this %> is one",
                Some('\'' | '“' | '”' | '‘' | '’') => "; use straight double quotes",
                Some('<') => "; EJS tags are not rendered here",
                _ => "",
            };
            self.syntax_error(offset, &format!("invalid JSON: {cause}"), fix)
        })
    }

    fn parse_yaml(&self) -> Result<Value, Problem> {
        // `NO`, `on` and `01234` are the text that a body or a query usually means by them.
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            reject_unsupported_tags: true,
            with_snippet: false,
            budget: serde_saphyr::budget! {
                max_nodes: limits::YAML_NODES,
                max_events: 2 * limits::YAML_NODES,
                max_aliases: limits::YAML_NODES,
                max_anchors: limits::YAML_NODES,
                max_merge_keys: limits::YAML_NODES,
                // What anchors hold is kept twice, and is small in any file but a bomb.
                max_recorded_anchor_events: limits::YAML_NODES / 5,
                max_recorded_anchor_bytes: limits::SOURCE_BYTES as usize,
                max_total_scalar_bytes: limits::SOURCE_BYTES as usize,
                max_depth: limits::YAML_DEPTH,
                enforce_alias_anchor_ratio: false,
            },
            alias_limits: serde_saphyr::alias_limits! {
                max_total_replayed_events: limits::YAML_NODES,
            },
        };
        serde_saphyr::from_str_with_options(self.as_str(), options).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line() as usize);
            let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            // Such a space hides a key, which the parser notices only on the next line.
            let previous =
                &self.as_str()[self.line_start(line.saturating_sub(1))..self.line_start(line)];
            let line = if previous.contains(":\u{A0}") { line - 1 } else { line };
            self.syntax_error(self.line_start(line), &format!("invalid YAML: {cause}"), "")
        })
    }

    fn syntax_error(&self, offset: usize, cause: &str, fix: &str) -> Problem {
        let text = self.as_str();
        let (before, after) = text.split_at(offset);
        let before =
            &before[text.floor_char_boundary(offset.saturating_sub(limits::EXCERPT_BYTES))..];
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = &after[..after.floor_char_boundary(limits::EXCERPT_BYTES)];
        let excerpt = format!("{before}{}", after.lines().next().unwrap_or_default());
        let near = match excerpt.trim().replace(char::is_control, " ").as_str() {
            "" => String::new(),
            excerpt => format!(" near `{excerpt}`"),
        };
        let has_hidden_space = fix.is_empty() && excerpt.contains('\u{A0}');
        let fix =
            if has_hidden_space { "; replace the no-break space with a plain one" } else { fix };
        Problem::bad_data(format!("{}: {cause}{near}{fix}", self.place_at(offset)))
    }

    /// `mocks.json:12: imposters[1].port`.
    pub fn place_of(&self, path: &str) -> String {
        let outline = self.outline.get_or_init(|| Outline::of(self.as_str())).as_ref();
        let place = outline.map_or(self.name.clone(), |all| self.place_at(all.offset_of(path)));
        if path.is_empty() { place } else { format!("{place}: {path}") }
    }

    fn place_at(&self, offset: usize) -> String {
        let line = self.line_starts().partition_point(|start| *start <= offset);
        match &self.content {
            Content::Plain(_) => format!("{}:{line}", self.name),
            Content::Rendered(rendered) => match rendered.origin(offset) {
                Some((file, line)) => format!("{file}:{line}"),
                None => format!("{} (line {line} once rendered)", self.name),
            },
        }
    }

    fn line_start(&self, line: usize) -> usize {
        self.line_starts().get(line.saturating_sub(1)).copied().unwrap_or(self.as_str().len())
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let after_breaks = self.as_str().match_indices('\n').map(|(offset, _)| offset + 1);
            std::iter::once(0).chain(after_breaks).collect()
        })
    }
}
