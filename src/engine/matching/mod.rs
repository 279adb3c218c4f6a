//! Predicates, and the index that narrows the stubs worth testing.
//!
//! A predicate compares an `expected` value, compiled once, with the `actual` value of a request's
//! field, read in place through a `Probe`. The index reads the same values by the same code, and
//! files each stub under `clues`: texts that a matching request cannot lack.

mod actual;
mod clues;
mod compare;
mod expected;
mod field;
mod index;
mod lens;
mod pairs;
mod predicates;
mod probe;
#[cfg(test)]
mod tests;
mod warnings;

pub use self::index::StubIndex;
pub use self::predicates::{Predicates, Verdict};
pub use self::probe::Probe;
pub use self::warnings::warnings;
use crate::model::Problem;

/// Whether a test held, unless the request is past a limit.
type Tested = Result<bool, Problem>;

fn any<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Tested) -> Tested {
    for item in items {
        if test(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn all<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Tested) -> Tested {
    Ok(!any(items, |item| Ok(!test(item)?))?)
}
