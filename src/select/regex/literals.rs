//! Text that every match of a pattern must contain, for the stub index.

use smallvec::{SmallVec, smallvec};

use super::syntax::Ast;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    Whole,
    Start,
    End,
    Anywhere,
}

/// ASCII text that the subject holds, in some letter case.
#[derive(Debug, PartialEq)]
pub struct Literal {
    pub text: String,
    pub position: Position,
}

/// The subject holds at least one literal of each list.
pub type Required = Vec<SmallVec<[Literal; 1]>>;

pub(super) fn required(ast: &Ast) -> Required {
    let mut reader = Reader::default();
    reader.read(ast);
    reader.finish(false);
    reader.required
}

#[derive(Default)]
struct Reader {
    required: Required,
    text: String,
    at_start: bool,
}

impl Reader {
    fn read(&mut self, ast: &Ast) {
        match ast {
            Ast::Char(letter) if letter.is_ascii() => self.text.push(*letter),
            Ast::Start => {
                self.finish(false);
                self.at_start = true;
            }
            Ast::End => self.finish(true),
            Ast::Boundary { .. } => {}
            Ast::Capture { inner, .. } => self.read(inner),
            Ast::Sequence(terms) => terms.iter().for_each(|term| self.read(term)),
            Ast::Look { negated: false, inner, .. } => self.required.extend(required(inner)),
            Ast::Repeat { inner, count, .. } if count.min > 0 => {
                self.finish(false);
                self.required.extend(required(inner));
            }
            Ast::Choice(branches) => {
                self.finish(false);
                let longest = |branch| {
                    let shortest = |literals: &SmallVec<[Literal; 1]>| {
                        literals.iter().map(|literal| literal.text.len()).min()
                    };
                    required(branch).into_iter().max_by_key(shortest)
                };
                let each: Option<Vec<_>> = branches.iter().map(longest).collect();
                self.required.extend(each.map(|each| each.into_iter().flatten().collect()));
            }
            _ => self.finish(false),
        }
    }

    fn finish(&mut self, at_end: bool) {
        let position = match (std::mem::take(&mut self.at_start), at_end) {
            (true, true) => Position::Whole,
            (true, false) => Position::Start,
            (false, true) => Position::End,
            (false, false) => Position::Anywhere,
        };
        if !self.text.is_empty() {
            self.required.push(smallvec![Literal { text: self.text.clone(), position }]);
            self.text.clear();
        }
    }
}
