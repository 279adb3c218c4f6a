//! Headers, the query and forms, read where they lie. Only a pair that is wanted gets decoded.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::limits::MAX_QUERY_PAIRS;
use crate::model::Headers;
use crate::model::headers::header_text;
use crate::select::case;

/// A trait, because a probe's lifetime cannot be shortened to that of the values read from it.
pub(super) trait HeaderLookup {
    fn headers(&self) -> Headers<'_>;

    /// The value of a header, in any case, or `Some(None)` if it is absent. `None` if it is repeated.
    fn unrepeated(&self, name: &str) -> Option<Option<Cow<'_, str>>>;
}

#[derive(Clone, Copy)]
pub(super) enum Pairs<'a> {
    Headers(&'a dyn HeaderLookup),
    Encoded(&'a [u8]),
}

/// A value that is still as it was sent.
#[derive(Clone, Copy)]
pub(super) enum Undecoded<'a> {
    Header(&'a [u8]),
    Pair(&'a [u8]),
}

impl<'a> Undecoded<'a> {
    pub(super) fn decode(self) -> Cow<'a, str> {
        match self {
            Self::Header(value) => header_text(value),
            Self::Pair(pair) => decode(pair).1,
        }
    }
}

fn decode(pair: &[u8]) -> (Cow<'_, str>, Cow<'_, str>) {
    form_urlencoded::parse(pair).next().unwrap_or_default()
}

impl<'a> Pairs<'a> {
    /// Visits each pair in order, with its name in UTF-8.
    #[inline]
    pub(super) fn for_each(self, mut visit: impl FnMut(Cow<'a, [u8]>, Undecoded<'a>)) {
        match self {
            Self::Headers(lookup) => {
                lookup
                    .headers()
                    .iter()
                    .for_each(|header| visit(header.name.into(), Undecoded::Header(header.value)));
            }
            Self::Encoded(text) => {
                let pairs = text.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty());
                for pair in pairs.take(MAX_QUERY_PAIRS) {
                    let end =
                        pair.iter().position(|byte| matches!(byte, b'=' | b'%' | b'+' | 0x80..));
                    let name = match end {
                        Some(end) if pair[end] != b'=' => {
                            decode(pair).0.into_owned().into_bytes().into()
                        }
                        end => pair[..end.unwrap_or(pair.len())].into(),
                    };
                    visit(name, Undecoded::Pair(pair));
                }
            }
        }
    }

    /// The values of a name. Of several spellings that fold alike, the last to appear wins.
    pub(super) fn values(self, name: &str, fold: bool) -> SmallVec<[Cow<'a, str>; 2]> {
        let mut values = SmallVec::new();
        // Looking for one name is quicker than splitting every line, and repeats are rare.
        if let Self::Headers(lookup) = self
            && fold
            && let Some(value) = lookup.unrepeated(name)
        {
            value.into_iter().for_each(|value| values.push(value));
            return values;
        }
        let mut spellings = SmallVec::<[Cow<'a, [u8]>; 2]>::new();
        self.for_each(|spelling, value| {
            if !case::same(&spelling, name.as_bytes(), fold) {
                return;
            }
            if !spellings.contains(&spelling) {
                values.clear();
                spellings.push(spelling);
            } else if spellings.last() != Some(&spelling) {
                return;
            }
            values.push(value.decode());
        });
        values
    }
}
