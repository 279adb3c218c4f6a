//! Lower-casing as JavaScript does it, without allocating for short ASCII text.

use std::borrow::Cow;

use smallvec::SmallVec;

pub type Scratch = SmallVec<[u8; 256]>;

pub fn lower(text: &str) -> Cow<'_, str> {
    if is_lower_ascii(text.as_bytes()) { text.into() } else { text.to_lowercase().into() }
}

/// UTF-8 `text` in lower case, written to `scratch` if that changes it.
pub fn lower_in<'a>(text: &'a [u8], scratch: &'a mut Scratch) -> &'a [u8] {
    if is_lower_ascii(text) {
        return text;
    }
    scratch.clear();
    if text.is_ascii() {
        scratch.extend_from_slice(text);
        scratch.make_ascii_lowercase();
    } else {
        scratch.extend_from_slice(lower_wide(text).as_bytes());
    }
    scratch
}

/// Whether UTF-8 `text` is `wanted`. With `fold`, `wanted` is in lower case and `text` in any.
#[inline]
pub fn same(text: &[u8], wanted: &[u8], fold: bool) -> bool {
    if !fold {
        return text == wanted;
    }
    for (position, byte) in text.iter().enumerate() {
        if !byte.is_ascii() {
            return lower_wide(text).as_bytes() == wanted;
        } else if wanted.get(position) != Some(&byte.to_ascii_lowercase()) {
            return false;
        }
    }
    text.len() == wanted.len()
}

#[cold]
fn lower_wide(text: &[u8]) -> String {
    String::from_utf8_lossy(text).to_lowercase()
}

fn is_lower_ascii(text: &[u8]) -> bool {
    // No early exit, so that the loop is vectorised.
    !text.iter().fold(false, |found, byte| found | byte.is_ascii_uppercase() | !byte.is_ascii())
}
