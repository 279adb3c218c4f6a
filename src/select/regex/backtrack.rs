//! Runs a program by backtracking, counting every step. Libraries that backtrack hand parts of a
//! pattern to an automaton and do not count its work, so they cannot bound `(?=.*a)b`.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::Groups;
use super::program::{CharSet, Instruction, Program};
use super::syntax::{Count, LINE_ENDS};
use crate::limits::MAX_REGEX_CHOICES;

pub(super) struct OutOfSteps;

const UNSET: usize = usize::MAX;

/// What to try, or to put back, when the current way fails.
enum Choice {
    Resume {
        next: usize,
        at: usize,
    },
    Restore {
        slot: usize,
        was: usize,
    },
    /// A greedy run that can give back characters as far as `least`.
    Shorten {
        run: usize,
        at: usize,
        least: usize,
    },
    /// A lazy run that can take `spare` more.
    Lengthen {
        run: usize,
        at: usize,
        spare: u32,
    },
}

pub(super) struct Search<'a> {
    program: &'a Program,
    text: &'a str,
    steps: usize,
    slots: SmallVec<[usize; 8]>,
    choices: SmallVec<[Choice; 8]>,
}

impl<'a> Search<'a> {
    pub(super) fn new(program: &'a Program, text: &'a str, steps: usize) -> Self {
        Self {
            program,
            text,
            steps,
            slots: smallvec![UNSET; program.slots],
            choices: SmallVec::new(),
        }
    }

    /// The leftmost match that starts at or after `start`.
    pub(super) fn find(&mut self, mut start: usize) -> Result<Option<Range<usize>>, OutOfSteps> {
        let first = &self.program.instructions[0];
        let anchored = matches!(first, Instruction::Start) && !self.program.multiline;
        self.choices.clear();
        self.slots.fill(UNSET);
        loop {
            let hopeless = matches!(first, Instruction::Literal(literal) if self.over(literal, start, false).is_none());
            if hopeless {
                self.spend(1)?;
            } else if let Some(end) = self.run(0, start, false)? {
                (self.slots[0], self.slots[1]) = (start, end);
                return Ok(Some(start..end));
            } else if anchored {
                return Ok(None);
            } else {
                start = self.last_failing_start(start)?;
            }
            let Some((_, next)) = self.step(start, false) else { return Ok(None) };
            start = next;
        }
    }

    pub(super) fn groups(&self, count: usize) -> Groups {
        (0..count).map(|group| self.group(group)).collect()
    }

    fn group(&self, group: usize) -> Option<Range<usize>> {
        let (start, end) = (self.slots[2 * group], self.slots[2 * group + 1]);
        (start != UNSET && end != UNSET).then_some(start..end)
    }

    /// A pattern that opens with `.*`, or with a failing `(?=.*`, fails on the rest of the line too.
    /// Skipping that keeps the usual `(?=.*a)(?=.*b)` linear.
    fn last_failing_start(&mut self, start: usize) -> Result<usize, OutOfSteps> {
        let instructions = &self.program.instructions;
        let mut next = 0;
        while let Instruction::Look { behind: false, negated, after } = instructions[next] {
            if self.program.refers_back {
                return Ok(start);
            }
            let height = self.choices.len();
            let holds = self.run(next + 1, start, false)?.is_some();
            self.choices.truncate(height);
            self.slots.fill(UNSET);
            match (holds, negated) {
                (true, true) => return Ok(start),
                (false, false) => return self.end_of_open_run(next + 1, start),
                _ => next = after,
            }
        }
        if next == 0 { self.end_of_open_run(0, start) } else { Ok(start) }
    }

    fn end_of_open_run(&mut self, instruction: usize, start: usize) -> Result<usize, OutOfSteps> {
        match &self.program.instructions[instruction] {
            Instruction::Run(set, Count { max: u32::MAX, .. }) => {
                Ok(self.take(set, start, u32::MAX, false)?.0)
            }
            _ => Ok(start),
        }
    }

    fn spend(&mut self, steps: usize) -> Result<(), OutOfSteps> {
        self.steps = self.steps.checked_sub(steps).ok_or(OutOfSteps)?;
        Ok(())
    }

    fn remember(&mut self, choice: Choice) -> Result<(), OutOfSteps> {
        self.choices.push(choice);
        if self.choices.len() > MAX_REGEX_CHOICES { Err(OutOfSteps) } else { Ok(()) }
    }

    fn save(&mut self, slot: usize, at: usize) -> Result<(), OutOfSteps> {
        let was = std::mem::replace(&mut self.slots[slot], at);
        self.remember(Choice::Restore { slot, was })
    }

    /// The next character in the direction of reading, and the position beyond it.
    #[inline]
    fn step(&self, at: usize, backward: bool) -> Option<(char, usize)> {
        if backward {
            self.text[..at].chars().next_back().map(|letter| (letter, at - letter.len_utf8()))
        } else {
            self.text[at..].chars().next().map(|letter| (letter, at + letter.len_utf8()))
        }
    }

    /// Passes up to `most` members of `set`. Gives the position reached and how many it passed.
    fn take(
        &mut self,
        set: &CharSet,
        mut at: usize,
        most: u32,
        backward: bool,
    ) -> Result<(usize, u32), OutOfSteps> {
        let mut taken = 0;
        while taken < most
            && let Some((letter, next)) = self.step(at, backward)
            && set.contains(letter)
        {
            (at, taken) = (next, taken + 1);
        }
        self.spend(taken as usize).map(|()| (at, taken))
    }

    #[inline]
    fn over(&self, literal: &str, at: usize, backward: bool) -> Option<usize> {
        let start = if backward { at.checked_sub(literal.len())? } else { at };
        let found = self.text.as_bytes().get(start..start + literal.len())?;
        let literal = literal.as_bytes();
        let same = if self.program.ignore_case {
            found.eq_ignore_ascii_case(literal)
        } else {
            found == literal
        };
        same.then_some(if backward { start } else { at + literal.len() })
    }

    fn over_group(
        &mut self,
        group: usize,
        mut at: usize,
        backward: bool,
    ) -> Result<Option<usize>, OutOfSteps> {
        let mut letters = self.text[self.group(group).unwrap_or(0..0)].chars();
        while let Some(wanted) = if backward { letters.next_back() } else { letters.next() } {
            self.spend(1)?;
            let Some((found, next)) = self.step(at, backward) else { return Ok(None) };
            let same_letter = || {
                found.is_ascii() == wanted.is_ascii()
                    && found.to_uppercase().eq(wanted.to_uppercase())
            };
            if !(found == wanted || self.program.ignore_case && same_letter()) {
                return Ok(None);
            }
            at = next;
        }
        Ok(Some(at))
    }

    fn at_edge(&self, at: usize, backward: bool) -> bool {
        self.step(at, backward).is_none_or(|(letter, _)| {
            self.program.multiline
                && LINE_ENDS.iter().any(|&(low, high)| (low..=high).contains(&letter))
        })
    }

    fn at_boundary(&self, at: usize) -> bool {
        let is_word = |backward| {
            self.step(at, backward)
                .is_some_and(|(letter, _)| letter.is_ascii_alphanumeric() || letter == '_')
        };
        is_word(true) != is_word(false)
    }

    fn start_run(
        &mut self,
        run: usize,
        set: &CharSet,
        count: Count,
        at: usize,
        backward: bool,
    ) -> Result<Option<usize>, OutOfSteps> {
        let (least, taken) = self.take(set, at, count.min, backward)?;
        let spare = count.max - count.min;
        if taken < count.min {
            return Ok(None);
        } else if count.lazy {
            self.remember(Choice::Lengthen { run, at: least, spare })?;
            return Ok(Some(least));
        }
        let (at, _) = self.take(set, least, spare, backward)?;
        if at != least {
            self.remember(Choice::Shorten { run, at, least })?;
        }
        Ok(Some(at))
    }

    /// Once a lookaround has matched, nothing backtracks into it, but its groups can be undone.
    fn look(&mut self, body: usize, at: usize, behind: bool) -> Result<bool, OutOfSteps> {
        let height = self.choices.len();
        let matched = self.run(body, at, behind)?.is_some();
        let mut kept = height;
        for position in height..self.choices.len() {
            if matches!(self.choices[position], Choice::Restore { .. }) {
                self.choices.swap(kept, position);
                kept += 1;
            }
        }
        self.choices.truncate(kept);
        Ok(matched)
    }

    /// Runs from instruction `next` to a `Done`, and gives the position there.
    fn run(
        &mut self,
        mut next: usize,
        mut at: usize,
        backward: bool,
    ) -> Result<Option<usize>, OutOfSteps> {
        let (program, height) = (self.program, self.choices.len());
        loop {
            self.spend(1)?;
            let current = next;
            next += 1;
            let moved = match &program.instructions[current] {
                Instruction::Done => return Ok(Some(at)),
                Instruction::Literal(literal) => self.over(literal, at, backward),
                Instruction::Run(set, count) => {
                    self.start_run(current, set, *count, at, backward)?
                }
                Instruction::Start => self.at_edge(at, true).then_some(at),
                Instruction::End => self.at_edge(at, false).then_some(at),
                Instruction::Boundary { negated } => {
                    (self.at_boundary(at) != *negated).then_some(at)
                }
                Instruction::Backreference(group) => self.over_group(*group, at, backward)?,
                Instruction::Advanced(slot) => (self.slots[*slot] != at).then_some(at),
                Instruction::Save(slot) => self.save(*slot, at).map(|()| Some(at))?,
                Instruction::Clear(slots) => {
                    self.spend(slots.len())?;
                    slots.clone().try_for_each(|slot| self.save(slot, UNSET)).map(|()| Some(at))?
                }
                Instruction::Jump(target) => {
                    next = *target;
                    Some(at)
                }
                Instruction::Fork { first, second } => {
                    next = *first;
                    self.remember(Choice::Resume { next: *second, at }).map(|()| Some(at))?
                }
                Instruction::Look { behind, negated, after } => {
                    next = *after;
                    (self.look(current + 1, at, *behind)? != *negated).then_some(at)
                }
            };
            match moved.map(|at| (next, at)).or_else(|| self.retreat(height, backward)) {
                Some(resumed) => (next, at) = resumed,
                None => return Ok(None),
            }
        }
    }

    /// The instruction and position of the latest untried choice above `height`.
    fn retreat(&mut self, height: usize, backward: bool) -> Option<(usize, usize)> {
        while self.choices.len() > height {
            match self.choices.pop()? {
                Choice::Resume { next, at } => return Some((next, at)),
                Choice::Restore { slot, was } => self.slots[slot] = was,
                Choice::Shorten { run, at, least } => {
                    let (_, at) = self.step(at, !backward)?;
                    if at != least {
                        self.choices.push(Choice::Shorten { run, at, least });
                    }
                    return Some((run + 1, at));
                }
                Choice::Lengthen { run, at, spare } => {
                    if spare > 0
                        && let Instruction::Run(set, _) = &self.program.instructions[run]
                        && let Some((letter, at)) = self.step(at, backward)
                        && set.contains(letter)
                    {
                        self.choices.push(Choice::Lengthen { run, at, spare: spare - 1 });
                        return Some((run + 1, at));
                    }
                }
            }
        }
        None
    }
}
