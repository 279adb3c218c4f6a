//! A pattern as instructions for the backtracker.

use std::ops::Range;

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::syntax::{Ast, Count, Pattern};
use crate::limits::MAX_REGEX_INSTRUCTIONS;

#[derive(Debug)]
pub(super) enum Instruction {
    Literal(String),
    Run(CharSet, Count),
    Start,
    End,
    Boundary {
        negated: bool,
    },
    /// Goes on at `first`, and at `second` if that fails.
    Fork {
        first: usize,
        second: usize,
    },
    Jump(usize),
    /// Notes the position in a slot.
    Save(usize),
    Clear(Range<usize>),
    /// Fails unless the position has moved since the slot was saved.
    Advanced(usize),
    /// Its body follows, and ends in `Done` just before `after`.
    Look {
        behind: bool,
        negated: bool,
        after: usize,
    },
    Backreference(usize),
    Done,
}

#[derive(Debug)]
pub(super) struct CharSet {
    ascii: [u64; 2],
    wide: Box<[ClassUnicodeRange]>,
}

impl CharSet {
    fn new(class: &ClassUnicode) -> Self {
        let mut ascii = 0u128;
        for range in class.iter().filter(|range| range.start().is_ascii()) {
            let (low, high) = (u32::from(range.start()), u32::from(range.end()).min(127));
            ascii |= (u128::MAX << low) & (u128::MAX >> (127 - high));
        }
        let wide = class.iter().filter(|range| !range.end().is_ascii()).copied().collect();
        Self { ascii: [ascii as u64, (ascii >> 64) as u64], wide }
    }

    #[inline]
    pub(super) fn contains(&self, letter: char) -> bool {
        let code = letter as usize;
        match self.ascii.get(code / 64) {
            Some(bits) => (bits >> (code % 64)) & 1 == 1,
            None => {
                let nearest =
                    self.wide.get(self.wide.partition_point(|range| range.end() < letter));
                nearest.is_some_and(|range| range.start() <= letter)
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct Program {
    pub(super) instructions: Vec<Instruction>,
    /// Two for each group, then one for each loop.
    pub(super) slots: usize,
    pub(super) ignore_case: bool,
    pub(super) multiline: bool,
    pub(super) refers_back: bool,
}

const ONCE: Count = Count { min: 1, max: 1, lazy: false };

impl Program {
    /// `None` if the pattern is too large.
    pub(super) fn new(pattern: &Pattern, ignore_case: bool, multiline: bool) -> Option<Self> {
        let (slots, refers_back) = (2 * pattern.groups, pattern.refers_back);
        let mut program =
            Self { instructions: Vec::new(), slots, ignore_case, multiline, refers_back };
        program.emit(&pattern.ast, false)?;
        program.push(Instruction::Done)?;
        program.instructions.shrink_to_fit();
        Some(program)
    }

    fn push(&mut self, instruction: Instruction) -> Option<usize> {
        let position = self.instructions.len();
        self.instructions.push(instruction);
        (position < MAX_REGEX_INSTRUCTIONS).then_some(position)
    }

    /// Holds the place of an instruction whose target is not known yet.
    fn reserve(&mut self) -> Option<usize> {
        self.push(Instruction::Done)
    }

    /// Inside a lookbehind, which reads `backward`, everything is laid out from last to first.
    fn emit(&mut self, ast: &Ast, backward: bool) -> Option<()> {
        let instruction = match ast {
            Ast::Char(letter) => Instruction::Literal(letter.to_string()),
            Ast::Set(class) => Instruction::Run(CharSet::new(class), ONCE),
            Ast::Start => Instruction::Start,
            Ast::End => Instruction::End,
            Ast::Boundary { negated } => Instruction::Boundary { negated: *negated },
            Ast::Backreference(group) => Instruction::Backreference(*group),
            Ast::Capture { group, inner } => {
                self.push(Instruction::Save(2 * group + usize::from(backward)))?;
                self.emit(inner, backward)?;
                Instruction::Save(2 * group + usize::from(!backward))
            }
            &Ast::Look { behind, negated, ref inner } => {
                let look = self.reserve()?;
                self.emit(inner, behind)?;
                let after = self.push(Instruction::Done)? + 1;
                self.instructions[look] = Instruction::Look { behind, negated, after };
                return Some(());
            }
            Ast::Repeat { inner, count, groups } => match &**inner {
                Ast::Set(class) => Instruction::Run(CharSet::new(class), *count),
                Ast::Char(letter) => {
                    let cases = cases(*letter, self.ignore_case);
                    Instruction::Run(CharSet::new(&cases), *count)
                }
                inner => return self.repeat(inner, *count, groups, backward),
            },
            Ast::Sequence(terms) => return self.sequence(terms, backward),
            Ast::Choice(branches) => return self.choice(branches, backward),
        };
        self.push(instruction).map(drop)
    }

    fn sequence(&mut self, terms: &[Ast], backward: bool) -> Option<()> {
        let mut runs =
            terms.chunk_by(|left, right| matches!((left, right), (Ast::Char(_), Ast::Char(_))));
        while let Some(run) = if backward { runs.next_back() } else { runs.next() } {
            if let [only] = run {
                self.emit(only, backward)?;
                continue;
            }
            let mut literal = String::with_capacity(run.len());
            literal.extend(run.iter().filter_map(|term| match term {
                Ast::Char(letter) => Some(letter),
                _ => None,
            }));
            self.push(Instruction::Literal(literal))?;
        }
        Some(())
    }

    fn choice(&mut self, branches: &[Ast], backward: bool) -> Option<()> {
        let (last, others) = branches.split_last()?;
        let mut exits = Vec::with_capacity(others.len());
        for branch in others {
            let fork = self.reserve()?;
            self.emit(branch, backward)?;
            exits.push(self.reserve()?);
            self.instructions[fork] =
                Instruction::Fork { first: fork + 1, second: self.instructions.len() };
        }
        self.emit(last, backward)?;
        for exit in exits {
            self.instructions[exit] = Instruction::Jump(self.instructions.len());
        }
        Some(())
    }

    /// Each round forgets the groups of the one before, and an optional round must advance.
    fn repeat(
        &mut self,
        inner: &Ast,
        count: Count,
        groups: &Range<usize>,
        backward: bool,
    ) -> Option<()> {
        let round = |program: &mut Self| {
            program.push(Instruction::Clear(2 * groups.start..2 * groups.end))?;
            program.emit(inner, backward)
        };
        (0..count.min).try_for_each(|_| round(self))?;
        let (endless, mark) = (count.max == u32::MAX, self.slots);
        self.slots += 1;
        let mut forks = Vec::new();
        for _ in 0..if endless { 1 } else { count.max - count.min } {
            forks.push(self.reserve()?);
            self.push(Instruction::Save(mark))?;
            round(self)?;
            self.push(Instruction::Advanced(mark))?;
        }
        if endless {
            self.push(Instruction::Jump(forks[0]))?;
        }
        let end = self.instructions.len();
        for fork in forks {
            let (first, second) = if count.lazy { (end, fork + 1) } else { (fork + 1, end) };
            self.instructions[fork] = Instruction::Fork { first, second };
        }
        Some(())
    }
}

/// What a literal character matches. The parser has dealt with the cases of non-ASCII ones.
pub(super) fn cases(letter: char, ignore_case: bool) -> ClassUnicode {
    let cases = if ignore_case {
        [letter.to_ascii_lowercase(), letter.to_ascii_uppercase()]
    } else {
        [letter; 2]
    };
    ClassUnicode::new(cases.map(|case| ClassUnicodeRange::new(case, case)))
}
