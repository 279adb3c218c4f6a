//! What the fuzz targets share.

/// Offers `bytes` to `consume` as a connection would, `step` at a time. It returns how much it used
/// up, and is offered the rest again, or `None` to close the connection.
pub fn trickle(bytes: &[u8], step: usize, mut consume: impl FnMut(&[u8]) -> Option<usize>) {
    let (mut start, mut end) = (0, 0);
    while end < bytes.len() {
        end = bytes.len().min(end.saturating_add(step));
        loop {
            match consume(&bytes[start..end]) {
                None => return,
                Some(0) => break,
                Some(used) => start += used,
            }
        }
    }
}

/// What `read` makes of `bytes`, which must not depend on how many arrive at a time.
pub fn however_split<T: PartialEq + std::fmt::Debug>(bytes: &[u8], read: impl Fn(usize) -> T) -> T {
    let whole = read(usize::MAX);
    for step in [1, 2 + bytes.len() % 29] {
        assert_eq!(read(step), whole, "{step} bytes at a time");
    }
    whole
}

/// The first line of a UTF-8 input, and the rest.
pub fn first_line_and_rest(input: &[u8]) -> Option<(&str, &str)> {
    str::from_utf8(input).ok()?.split_once('\n')
}
