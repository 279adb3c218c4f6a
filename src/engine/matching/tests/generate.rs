//! Random predicates and requests, drawn from so few words that they often match.
//! The differential tool uses this file too, so it imports nothing from the crate.

use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use serde_json::{Map, Value, json};

const WORDS: &[&str] = &[
    "a", "A", "ab", "aB", "abc", "b", "ba", "1", "12", "", "a b", "É", "é", "true", "null", "ΑΣ",
    "ΑΣΑ",
];
const KEYS: &[&str] = &["k", "K", "id", "n"];
const METHODS: &[&str] = &["POST", "PUT", "PATCH"];
const PATHS: &[&str] = &["/", "/a", "/A", "/ab", "/a/b", "/a/1", "/b/12", "/ab/ba"];
const PATTERNS: &[&str] = &[
    "a",
    "^a",
    "b$",
    "^ab$",
    "^/a",
    r"^/\w+/\d+$",
    r"\d",
    "^(a|ba)$",
    "a|1",
    "^$",
    "A",
    "é",
    "(?=.*a)(?=.*b)",
    r"(\w)\1",
    "^/a/b?",
    r"\bb",
    "(ab)+c",
    "^[^a]",
];
const JSONPATHS: &[&str] = &[
    "$.k",
    "$.K",
    "id",
    "$..k",
    "$..id",
    "$.*",
    "$.k.id",
    "$.k[0]",
    "$.n[*]",
    "$[0]",
    "$[*].k",
    "$.k.length",
    "$.n[-1:]",
    "$[k,id]",
    "$..[?(@ == 'a')]",
    "$[?(@ && @.k=='ab')].id",
    "$.n[?(@ > 1)]",
    "$",
    "$['id']",
];
const XPATHS: &[&str] = &[
    "//k",
    "//K",
    "/r/k",
    "//@id",
    "//k/@id",
    "//k[@id='a']",
    "//n/k",
    "/r/*[1]",
    "//k/text()",
    "count(//k)",
    "boolean(//n)",
    "//*[local-name()='id']",
    "//n[k='ab']/id",
    "//k|//id",
    "//k[contains(.,'b')]",
];

pub struct Sample {
    pub method: &'static str,
    pub target: String,
    /// Lines, each ended by CRLF.
    pub headers: String,
    pub body: String,
}

pub struct Generator(pub SmallRng);

impl Generator {
    pub fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options.choose(&mut self.0).copied().unwrap_or_default()
    }

    pub fn some<T>(
        &mut self,
        counts: std::ops::Range<usize>,
        mut make: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.0.random_range(counts)).map(|_| make(self)).collect()
    }

    pub fn roll(&mut self, sides: u32) -> u32 {
        self.0.random_range(0..sides)
    }

    pub fn predicates(&mut self) -> Vec<Value> {
        self.some(1..3, |this| this.predicate(2))
    }

    fn predicate(&mut self, depth: u32) -> Value {
        match self.roll(if depth == 0 { 1 } else { 14 }) {
            10 => json!({"not": self.predicate(depth - 1)}),
            11 => json!({"and": self.some(1..3, |this| this.predicate(depth - 1))}),
            12 | 13 => json!({"or": self.some(1..4, |this| this.predicate(depth - 1))}),
            _ => self.comparison(),
        }
    }

    fn comparison(&mut self) -> Value {
        let operator = self.pick(&[
            "equals",
            "equals",
            "deepEquals",
            "contains",
            "startsWith",
            "endsWith",
            "matches",
            "exists",
        ]);
        let leaf = |this: &mut Self, words| match operator {
            "exists" => json!(this.roll(3) > 0),
            "matches" => json!(this.pick(PATTERNS)),
            "equals" | "deepEquals" if this.roll(6) == 0 => this.scalar(),
            _ => json!(this.pick(words)),
        };
        let word = |this: &mut Self| leaf(this, WORDS);
        let mut predicate = json!({});
        predicate[operator] = match self.roll(12) {
            0 => json!({"method": leaf(self, METHODS), "path": leaf(self, PATHS)}),
            1 | 2 => json!({"path": leaf(self, PATHS)}),
            3..6 => {
                json!({self.pick(&["query", "Query", "headers", "form"]): self.object(0, &word)})
            }
            6 => json!({"body": word(self)}),
            7 | 8 => json!({"body": self.object(1, &word)}),
            9 | 10 => {
                predicate["jsonpath"] = json!({"selector": self.pick(JSONPATHS)});
                json!({"body": self.tree(1, &word)})
            }
            _ => {
                predicate["xpath"] = json!({"selector": self.pick(XPATHS)});
                json!({"body": self.tree(0, &word)})
            }
        };
        match self.roll(12) {
            0..3 => predicate["caseSensitive"] = true.into(),
            3 => predicate["except"] = self.pick(&["^a", "B", "c$"]).into(),
            _ => {}
        }
        predicate
    }

    fn scalar(&mut self) -> Value {
        [json!(1), json!(12), json!(0), json!(1.5), json!(true), json!(false), json!(null)]
            [self.roll(7) as usize]
            .clone()
    }

    fn tree(&mut self, depth: u32, leaf: &dyn Fn(&mut Self) -> Value) -> Value {
        match self.roll(8) {
            0 if depth > 0 => self.some(0..3, |this| this.object(depth - 1, leaf)).into(),
            1 => self.some(1..3, leaf).into(),
            2 | 3 if depth > 0 => self.object(depth - 1, leaf),
            _ => leaf(self),
        }
    }

    fn object(&mut self, depth: u32, leaf: &dyn Fn(&mut Self) -> Value) -> Value {
        let members = self.some(1..3, |this| (this.pick(KEYS).to_owned(), this.tree(depth, leaf)));
        members.into_iter().collect::<Map<_, _>>().into()
    }

    pub fn request(&mut self) -> Sample {
        let header =
            |this: &mut Self| format!("{}: {}\r\n", this.pick(KEYS), this.pick(&WORDS[..11]));
        let mut headers = self.some(0..4, header).concat();
        let leaf = |this: &mut Self| match this.roll(12) {
            0..3 => this.scalar(),
            3 => json!(json!({this.pick(KEYS): this.pick(WORDS)}).to_string()),
            _ => json!(this.pick(WORDS)),
        };
        let body = match self.roll(10) {
            0 => self.pick(WORDS).to_owned(),
            1 => {
                headers.push_str("Content-Type: application/x-www-form-urlencoded\r\n");
                self.pairs()
            }
            2 | 3 => format!("<r>{}</r>", self.elements(1)),
            4 => json!(self.some(0..3, |this| this.object(1, &leaf))).to_string(),
            _ => self.object(2, &leaf).to_string(),
        };
        Sample {
            method: self.pick(METHODS),
            target: format!("{}?{}", self.pick(PATHS), self.pairs()),
            headers,
            body,
        }
    }

    fn pairs(&mut self) -> String {
        let pairs = self.some(0..4, |this| (this.pick(KEYS), this.pick(WORDS)));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }

    /// Each starts with text, because Mountebank reads any other as the word `undefined`.
    fn elements(&mut self, depth: u32) -> String {
        let element = |this: &mut Self| {
            let (name, id, text) = (this.pick(KEYS), this.pick(WORDS), this.pick(&WORDS[..9]));
            let inner = if depth > 0 { this.elements(depth - 1) } else { String::new() };
            format!("<{name} id=\"{id}\">{text}{inner}</{name}>")
        };
        self.some(0..3, element).concat()
    }
}
