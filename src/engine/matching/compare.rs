//! Whether an actual value satisfies an expected one.

use smallvec::SmallVec;

use super::actual::{Actual, Text};
use super::expected::Expected;
use super::lens::Lens;
use super::{Tested, all, any};
use crate::limits::FEW_EXPECTED;
use crate::select::Position;
use crate::select::case::{self, Scratch};
use crate::select::json::Json;

type Members = [(Box<str>, Expected)];

/// Every operator but `deepEquals`: the request may hold more than is expected.
pub(super) fn satisfies(lens: &Lens, expected: &Expected, actual: Actual<'_>) -> Tested {
    lens.open(actual, |actual| match expected {
        Expected::Array(items) => holds_items(lens, items, actual),
        Expected::Exists(true) => Ok(actual.exists()),
        _ if actual.is_array() => {
            actual.any_item(|item| lens.open(item, |item| item_satisfies(lens, expected, item)))
        }
        _ => item_satisfies(lens, expected, actual),
    })
}

/// `actual` has been opened. If it is an array, it lies within another.
fn item_satisfies(lens: &Lens, expected: &Expected, actual: Actual<'_>) -> Tested {
    match expected {
        Expected::Array(items) => holds_items(lens, items, actual),
        Expected::Exists(wanted) => Ok(actual.exists() == *wanted),
        Expected::Null => Ok(actual.is_null()),
        Expected::Object(members) if members.is_empty() => Ok(actual.is_truthy()),
        // JavaScript prints an array of one as that item, and any other with commas.
        Expected::Text(Position::Whole, _) if actual.is_array() && actual.items().len() > 1 => {
            Ok(false)
        }
        _ if actual.is_array() => satisfies(lens, expected, actual),
        Expected::Object(members) => match actual {
            _ if !actual.is_truthy() => Ok(false),
            Actual::Text(text) => text.parsed(&mut |parsed| {
                if parsed.is_array() {
                    satisfies(lens, expected, parsed)
                } else {
                    holds_members(lens, members, parsed)
                }
            }),
            _ => holds_members(lens, members, actual),
        },
        Expected::Text(Position::Whole, _) if actual.is_null() => Ok(false),
        Expected::Text(position, wanted) => {
            actual.scalar(|text| Ok(holds_text(text, *position, wanted, lens.fold_values)))
        }
        Expected::Substring(wanted) => actual.scalar(|text| {
            Ok(wanted.1.find(text.folded(lens.fold_values, &mut Scratch::new())).is_some())
        }),
        Expected::Pattern(pattern) => actual.scalar(|text| pattern.0.is_match(text.text)),
    }
}

fn holds_members(lens: &Lens, members: &Members, actual: Actual<'_>) -> Tested {
    if let Actual::Json(object) = actual
        && members.len() > FEW_EXPECTED
        && actual.is_object()
    {
        return holds_many_members(lens, members, object);
    }
    all(members, |(key, expected)| {
        actual.member(key, lens.fold_keys, &mut |value| satisfies(lens, expected, value))
    })
}

/// Reads the object once, not once for each key.
#[inline(never)]
fn holds_many_members(lens: &Lens, members: &Members, object: Json<'_>) -> Tested {
    let (mut scratch, mut values) = (Scratch::new(), vec![Actual::Absent; members.len()]);
    for value in object.children() {
        let key = value.key().spelling().as_bytes();
        if let Some(place) = place_among(lens, members, key, &mut scratch) {
            values[place] = Actual::Json(value);
        }
    }
    all(members.iter().zip(values), |((_, expected), value)| satisfies(lens, expected, value))
}

fn place_among(lens: &Lens, members: &Members, key: &[u8], scratch: &mut Scratch) -> Option<usize> {
    let key = if lens.fold_keys { case::lower_in(key, scratch) } else { key };
    members.binary_search_by(|(known, _)| known.as_bytes().cmp(key)).ok()
}

/// The positions below `count`, nearest to `start` first. Searching from the last hit takes linear
/// time over two arrays in the same order, or in opposite ones.
fn outward(start: usize, count: usize) -> impl Iterator<Item = usize> {
    let (mut after, mut before) = (start..count, (0..start).rev());
    let mut turn = 0;
    std::iter::from_fn(move || {
        turn += 1;
        if turn % 2 == 1 {
            after.next().or_else(|| before.next())
        } else {
            before.next().or_else(|| after.next())
        }
    })
}

/// Whether each expected item passes with some actual one, and with `is_exclusive` one of its own.
fn finds_each(
    expected: &[Expected],
    actual: &[Actual<'_>],
    is_exclusive: bool,
    test: impl Fn(&Expected, Actual<'_>) -> Tested,
) -> Tested {
    let mut taken = SmallVec::<[bool; 64]>::from_elem(false, actual.len());
    let mut next = 0;
    all(expected, |expected| {
        any(outward(next, actual.len()), |position| {
            let passes = !taken[position] && test(expected, actual[position])?;
            if passes {
                (taken[position], next) = (is_exclusive, position + 1);
            }
            Ok(passes)
        })
    })
}

/// A value that is no array, and holds none as JSON, counts as an array of one.
fn holds_items(lens: &Lens, items: &[Expected], actual: Actual<'_>) -> Tested {
    let in_array = |array: Actual<'_>| {
        let test = |expected: &Expected, item: Actual<'_>| {
            lens.open(item, |item| item_satisfies(lens, expected, item))
        };
        if items.len() > FEW_EXPECTED {
            return finds_each(items, &array.items(), false, test);
        }
        all(items, |expected| array.any_item(|item| test(expected, item)))
    };
    let alone =
        || Ok(actual.is_truthy() && all(items, |expected| item_satisfies(lens, expected, actual))?);
    match actual {
        _ if actual.is_array() => in_array(actual),
        Actual::Text(text) if text.opening() == Some(b'[') => {
            text.parsed(&mut |parsed| if parsed.is_array() { in_array(parsed) } else { alone() })
        }
        _ => alone(),
    }
}

fn holds_text(text: Text<'_>, position: Position, wanted: &str, fold: bool) -> bool {
    let wanted = wanted.as_bytes();
    if position == Position::Whole {
        return case::same(text.text.as_bytes(), wanted, fold);
    }
    let mut scratch = Scratch::new();
    let text = text.folded(fold, &mut scratch);
    if position == Position::Start { text.starts_with(wanted) } else { text.ends_with(wanted) }
}

/// `deepEquals` on a whole field, which alone is parsed if it is a string.
pub(super) fn field_is(lens: &Lens, expected: &Expected, actual: Actual<'_>) -> Tested {
    lens.open(actual, |actual| match (expected, actual) {
        (Expected::Array(_) | Expected::Object(_), Actual::Text(text)) => {
            text.parsed(&mut |parsed| is(lens, expected, parsed))
        }
        _ => is(lens, expected, actual),
    })
}

fn is(lens: &Lens, expected: &Expected, actual: Actual<'_>) -> Tested {
    lens.open(actual, |actual| match (expected, actual) {
        (_, Actual::Absent) => Ok(false),
        (Expected::Text(_, wanted), Actual::Text(text)) => {
            Ok(holds_text(text, Position::Whole, wanted, lens.fold_values))
        }
        (Expected::Text(_, wanted), _) => actual.scalar(|text| {
            Ok(case::same(lens.trim(text.text)?.as_bytes(), wanted.as_bytes(), lens.fold_values))
        }),
        (Expected::Array(items), _) if actual.is_array() => has_just_items(lens, items, actual),
        (Expected::Object(members), _) if actual.is_object() => {
            has_just_members(lens, members, actual)
        }
        _ => Ok(false),
    })
}

/// In any order.
fn has_just_items(lens: &Lens, items: &[Expected], actual: Actual<'_>) -> Tested {
    let actual = actual.items();
    Ok(actual.len() == items.len()
        && finds_each(items, &actual, true, |expected, item| is(lens, expected, item))?)
}

fn has_just_members(lens: &Lens, members: &Members, actual: Actual<'_>) -> Tested {
    let mut scratch = Scratch::new();
    let mut place = |key: &[u8]| place_among(lens, members, key, &mut scratch);
    // A large JSON object is read once, not once for each key.
    if let Actual::Json(object) = actual {
        let mut values = SmallVec::<[_; 16]>::from_elem(None, members.len());
        for value in object.children() {
            let Some(place) = place(value.key().spelling().as_bytes()) else { return Ok(false) };
            values[place] = Some(value.position());
        }
        return all(members.iter().zip(values), |((_, expected), value)| {
            value
                .map_or(Ok(false), |position| is(lens, expected, Actual::Json(object.at(position))))
        });
    }
    let has_extra =
        actual.any_member(|key| place(key).is_none().then_some(()), |(), _| Ok(true))?;
    Ok(!has_extra
        && all(members, |(key, expected)| {
            actual.member(key, lens.fold_keys, &mut |value| is(lens, expected, value))
        })?)
}
