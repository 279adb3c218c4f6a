//! A chunked body reads the same however it arrives, and any bytes survive being chunked.
#![no_main]

use fissure::codec::chunked::{ChunkError, Dechunker, push_chunk};
use fissure_fuzz::{however_split, trickle};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = dechunk(bytes);

    let mut chunked = Vec::new();
    let size = 1 + usize::from(bytes.first().copied().unwrap_or_default());
    bytes.chunks(size).chain([&[][..]]).for_each(|data| push_chunk(&mut chunked, data));
    let length = chunked.len();
    chunked.extend_from_slice(b"GET / HTTP/1.1\r\n");
    assert_eq!(dechunk(&chunked), Ok((bytes.to_vec(), Some(length))));
});

/// The data, and where the body ended if it did.
fn dechunk(bytes: &[u8]) -> Result<(Vec<u8>, Option<usize>), ChunkError> {
    however_split(bytes, |step| {
        let (mut dechunker, mut body, mut total) = (Dechunker::default(), Vec::new(), 0);
        let mut failure = None;
        trickle(bytes, step, |input| {
            let used = dechunker.feed(input, &mut body).map_err(|it| failure = Some(it)).ok()?;
            total += used;
            Some(used)
        });
        failure.map_or(Ok((body, dechunker.is_done().then_some(total))), Err)
    })
}
