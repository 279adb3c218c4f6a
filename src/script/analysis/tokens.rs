//! Cuts JavaScript into just enough tokens to see which names it uses, and how.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// A quoted string; the token's text is what stands between the quotes.
    Quoted,
    /// A number, a regular expression, or the fixed text of a template.
    Literal,
    Sign,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub offset: usize,
    /// The index of the matching bracket; its own index for any other token.
    pub partner: usize,
}

/// Longest first, so that `===` is not taken for an assignment.
const LONG_SIGNS: [&str; 26] = [
    ">>>=", "===", "!==", "**=", "<<=", ">>=", "&&=", "||=", "??=", "...", "==", "!=", "<=", ">=",
    "=>", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "?.",
];

const BEFORE_EXPRESSION: [&str; 14] = [
    "return",
    "typeof",
    "case",
    "do",
    "else",
    "in",
    "of",
    "instanceof",
    "new",
    "delete",
    "void",
    "throw",
    "yield",
    "await",
];

pub struct Tokens<'a>(pub Vec<Token<'a>>);

impl<'a> Tokens<'a> {
    /// `None` for text that is malformed, or that only a full parser could cut with certainty.
    pub fn of(source: &'a str) -> Option<Self> {
        let mut lexer = Lexer { source, at: 0, tokens: Self(Vec::new()), open: Vec::new() };
        while lexer.at < source.len() {
            lexer.step()?;
        }
        lexer.open.is_empty().then_some(lexer.tokens)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The word or sign at `index`; empty for a literal and past either end.
    pub fn at(&self, index: usize) -> &'a str {
        let token = self.0.get(index).filter(|token| matches!(token.kind, Kind::Word | Kind::Sign));
        token.map_or("", |token| token.text)
    }

    pub fn before(&self, index: usize) -> &'a str {
        self.at(index.wrapping_sub(1))
    }

    pub fn of_kind(&self, index: usize, kind: Kind) -> Option<&'a str> {
        self.0.get(index).filter(|token| token.kind == kind).map(|token| token.text)
    }

    pub fn partner(&self, index: usize) -> usize {
        self.0.get(index).map_or(index, |token| token.partner)
    }

    /// The indexes from `start` to the end of its brackets, passing over nested ones.
    pub fn siblings(&self, start: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), |&index| Some(self.partner(index) + 1))
            .take_while(|&index| index < self.len() && self.partner(index) >= index)
    }

    /// Whether the `(` at `index` holds the condition of a statement.
    pub fn opens_condition(&self, index: usize) -> bool {
        matches!(self.before(index), "if" | "while" | "for" | "switch" | "with")
            && !self.is_member(index - 1)
    }

    pub fn is_member(&self, index: usize) -> bool {
        matches!(self.before(index), "." | "?.")
    }

    /// The word at `index`, unless it names a property.
    pub fn variable(&self, index: usize) -> Option<&'a str> {
        let is_key = self.at(index + 1) == ":" && matches!(self.before(index), "{" | ",");
        self.of_kind(index, Kind::Word).filter(|_| !is_key && !self.is_member(index))
    }

    /// The names in the `.a.b` that follows `index`, and the index of the token after them.
    pub fn path_after(&self, mut index: usize) -> (Vec<&'a str>, usize) {
        let mut path = Vec::new();
        while let Some(name) =
            self.of_kind(index + 2, Kind::Word).filter(|_| self.is_member(index + 2))
        {
            path.push(name);
            index += 2;
        }
        (path, index + 1)
    }

    /// Whether the expression from `start` up to `end` is written to.
    pub fn is_assigned(&self, start: usize, end: usize) -> bool {
        let sign = self.at(end);
        (sign.ends_with('=') && !matches!(sign, "==" | "===" | "!=" | "!==" | "<=" | ">="))
            || matches!(sign, "++" | "--")
            || matches!(self.before(start), "++" | "--" | "delete")
    }
}

struct Lexer<'a> {
    source: &'a str,
    at: usize,
    tokens: Tokens<'a>,
    open: Vec<usize>,
}

fn is_word_char(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

impl Lexer<'_> {
    fn step(&mut self) -> Option<()> {
        let rest = &self.source[self.at..];
        let first = rest.chars().next()?;
        let word_length = || rest.find(|letter| !is_word_char(letter)).unwrap_or(rest.len());
        match first {
            _ if first.is_whitespace() || first == '\u{feff}' => self.at += first.len_utf8(),
            '/' if rest.starts_with("//") => {
                self.at += rest.find(['\n', '\r', '\u{2028}', '\u{2029}']).unwrap_or(rest.len());
            }
            '/' if rest.starts_with("/*") => self.at += rest[2..].find("*/")? + 4,
            '/' if self.slash_starts_pattern()? => self.push(Kind::Literal, pattern_length(rest)?),
            '"' | '\'' => {
                let length = unescaped(&rest[1..], |tail| tail[0] == first as u8)?;
                self.at += 1;
                self.push(Kind::Quoted, length);
                self.at += 1;
            }
            '`' => self.template()?,
            '0'..='9' => self.push(Kind::Literal, word_length()),
            _ if is_word_char(first) => self.push(Kind::Word, word_length()),
            '(' | '[' | '{' => self.open_bracket(1),
            ')' | ']' | '}' => {
                let (opening, closing) = (self.open.pop()?, self.tokens.len());
                self.push(Kind::Sign, 1);
                self.tokens.0[opening].partner = closing;
                self.tokens.0[closing].partner = opening;
                if self.tokens.at(opening) == "${" {
                    self.at -= 1;
                    self.template()?;
                }
            }
            // An escape can spell any name.
            _ if first == '\\' || !first.is_ascii() => return None,
            _ => {
                let long = LONG_SIGNS.iter().find(|sign| rest.starts_with(**sign));
                self.push(Kind::Sign, long.map_or(1, |sign| sign.len()));
            }
        }
        Some(())
    }

    fn push(&mut self, kind: Kind, length: usize) {
        let text = &self.source[self.at..self.at + length];
        self.tokens.0.push(Token { kind, text, offset: self.at, partner: self.tokens.len() });
        self.at += length;
    }

    fn open_bracket(&mut self, length: usize) {
        self.open.push(self.tokens.len());
        self.push(Kind::Sign, length);
    }

    /// Reads template text, from the backtick or brace before it to its end or its next `${`.
    fn template(&mut self) -> Option<()> {
        let text = &self.source[self.at + 1..];
        let length = unescaped(text, |tail| tail[0] == b'`' || tail.starts_with(b"${"))?;
        let ends = text[length..].starts_with('`');
        self.push(Kind::Literal, 1 + length + usize::from(ends));
        if !ends {
            self.open_bracket(2);
        }
        Some(())
    }

    /// `None` where a slash could be either a division or the start of a regular expression.
    fn slash_starts_pattern(&self) -> Option<bool> {
        let Some(previous) = self.tokens.0.last() else { return Some(true) };
        match (previous.kind, previous.text) {
            (Kind::Sign, "}" | "++" | "--") => None,
            (Kind::Sign, ")") => Some(self.tokens.opens_condition(previous.partner)),
            (Kind::Sign, sign) => Some(!matches!(sign, "]" | ".")),
            (Kind::Word, word) => {
                Some(BEFORE_EXPRESSION.contains(&word) && !self.tokens.is_member(previous.partner))
            }
            (Kind::Quoted | Kind::Literal, _) => Some(false),
        }
    }
}

/// The offset of the first place in `text` that `ends` accepts and no backslash escapes.
fn unescaped(text: &str, mut ends: impl FnMut(&[u8]) -> bool) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    loop {
        match bytes.get(at)? {
            b'\\' => at += 2,
            _ if ends(&bytes[at..]) => return Some(at),
            _ => at += 1,
        }
    }
}

/// The length of the regular expression that starts `text`, with its flags.
fn pattern_length(text: &str) -> Option<usize> {
    let mut in_class = false;
    let end = 2 + unescaped(&text[1..], |tail| {
        in_class = tail[0] == b'[' || (in_class && tail[0] != b']');
        tail[0] == b'/' && !in_class
    })?;
    Some(end + text[end..].bytes().take_while(u8::is_ascii_alphabetic).count())
}
