//! A connection's bytes give the same requests however they arrive.
#![no_main]

use fissure::codec::http1::{Decoded, RequestDecoder};
use fissure::model::HttpRequest;
use fissure_fuzz::{however_split, trickle};

const MAX_BODY_BYTES: usize = 1 << 16;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A bad head may be noticed only at the end of its line.
    let bytes = &[bytes, b"\n"].concat();
    however_split(bytes, |step| {
        let mut decoder = RequestDecoder::new(([127, 0, 0, 1], 1).into(), MAX_BODY_BYTES);
        let mut seen = Vec::new();
        trickle(bytes, step, |input| match decoder.decode(input) {
            Ok((used, Decoded::Request(request, exchange))) => {
                check(&request);
                seen.push(Ok((request.to_json(), request.body.into_owned(), exchange)));
                Some(used)
            }
            Ok((used, _)) => Some(used),
            Err(refusal) => {
                seen.push(Err(refusal));
                None
            }
        });
        seen
    });
});

fn check(request: &HttpRequest<'_>) {
    assert!(request.body.len() <= MAX_BODY_BYTES);
    let path = request.path();
    assert!(path.starts_with('/'), "{path}");
    assert!(!path.split('/').any(|segment| matches!(segment, "." | "..")), "{path}");
    assert_eq!(HttpRequest::new("GET", &*path).path(), path);
}
