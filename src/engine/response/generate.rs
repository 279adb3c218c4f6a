//! Bodies of a given size: a response's `generate`.

use std::cell::Cell;

use bytes::Bytes;
use rand::{Rng, SeedableRng};

use super::Draws;
use super::written::Written;
use crate::limits::MAX_GENERATED_BYTES;
use crate::model::Problem;

const FILLER: &[u8] = b"the quick brown fox jumps over the lazy dog ";
const JSON_START: &[u8] = b"{\"data\":\"";
const JSON_END: &[u8] = b"\"}";

/// The same bytes on every node and in every run. They are taken out of the stub's `allowance`.
pub(super) fn generate(written: Written<'_>, allowance: &Cell<u64>) -> Result<Bytes, Problem> {
    written.refuse_unknown(&["size", "kind"])?;
    let written_size = written.require("size")?;
    let size = written_size.size()?;
    allowance.set(allowance.get().checked_sub(size).ok_or_else(|| {
        written_size.refuse(format!("one stub may generate {MAX_GENERATED_BYTES} bytes at most"))
    })?);
    let size = size as usize;
    let text = || {
        let mut text = FILLER.repeat(size.div_ceil(FILLER.len()));
        text.truncate(size);
        text
    };
    let Some(kind) = written.get("kind") else { return Ok(text().into()) };
    let body = match kind.text()? {
        "text" => text(),
        "json" => {
            let least = JSON_START.len() + JSON_END.len();
            if size < least {
                return Err(written_size.must_be(&format!("at least {least} bytes for JSON")));
            }
            let mut json = text();
            json[..JSON_START.len()].copy_from_slice(JSON_START);
            json[size - JSON_END.len()..].copy_from_slice(JSON_END);
            json
        }
        "random" => {
            let mut noise = vec![0; size];
            Draws::seed_from_u64(0).fill_bytes(&mut noise);
            noise
        }
        _ => return Err(kind.must_be("\"text\", \"json\" or \"random\"")),
    };
    Ok(body.into())
}
