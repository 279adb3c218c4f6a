//! Request bodies sent with `Content-Encoding: gzip` or `br`.

use std::io::Read;

use crate::limits::MAX_INFLATED_BYTES;
use crate::model::HttpRequest;

#[derive(Debug, PartialEq, Eq)]
pub struct InflatesTooLarge {
    pub limit: usize,
}

/// Replaces a compressed body with its content, keeping the bytes as sent beside it. As in
/// Mountebank, a body that does not inflate counts as no body, and the headers stay as they are.
pub fn inflate_body(
    request: &mut HttpRequest<'_>,
    max_body_bytes: usize,
) -> Result<(), InflatesTooLarge> {
    let Some(coding) = request.headers().get("content-encoding") else { return Ok(()) };
    let sent: &[u8] = &request.body;
    let reader: Box<dyn Read> = if coding.eq_ignore_ascii_case(b"gzip") {
        Box::new(flate2::bufread::MultiGzDecoder::new(sent))
    } else if coding.eq_ignore_ascii_case(b"br") {
        Box::new(brotli::Decompressor::new(sent, 4096))
    } else {
        return Ok(());
    };
    let limit = max_body_bytes.min(MAX_INFLATED_BYTES);
    let mut content = Vec::new();
    if reader.take(limit as u64 + 1).read_to_end(&mut content).is_err() {
        content.clear();
    }
    if content.len() > limit {
        return Err(InflatesTooLarge { limit });
    }
    request.compressed_body = Some(std::mem::replace(&mut request.body, content.into()));
    Ok(())
}
