//! The chunked transfer coding, read strictly: a lenient reader is how requests get smuggled.

use crate::limits::{MAX_CHUNK_LINE_BYTES, MAX_HEAD_BYTES};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChunkError {
    #[error("a chunk must start with its size in hexadecimal and CRLF, and end with CRLF")]
    Malformed,
    #[error("a chunk's size line or the trailers are too long")]
    Overlong,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Expecting {
    #[default]
    Size,
    Data(u64),
    DataEnd,
    Trailers {
        bytes_so_far: usize,
    },
    Nothing,
}

#[derive(Debug, Default)]
pub struct Dechunker {
    expecting: Expecting,
}

impl Dechunker {
    pub fn is_done(&self) -> bool {
        self.expecting == Expecting::Nothing
    }

    /// Appends the data in `input` to `body` and returns how much of `input` it used. What is left
    /// is an unfinished line, to be offered again, or follows the body.
    pub fn feed(&mut self, input: &[u8], body: &mut Vec<u8>) -> Result<usize, ChunkError> {
        let mut rest = input;
        while !rest.is_empty() && !self.is_done() {
            if let Expecting::Data(wanted) = self.expecting {
                let (data, after) = rest.split_at(wanted.min(rest.len() as u64) as usize);
                body.extend_from_slice(data);
                rest = after;
                let missing = wanted - data.len() as u64;
                self.expecting =
                    if missing == 0 { Expecting::DataEnd } else { Expecting::Data(missing) };
                continue;
            }
            let Some(end) = memchr::memchr(b'\n', &rest[..rest.len().min(MAX_CHUNK_LINE_BYTES)])
            else {
                if rest.len() >= MAX_CHUNK_LINE_BYTES {
                    return Err(ChunkError::Overlong);
                }
                break;
            };
            let line = rest[..end].strip_suffix(b"\r").filter(|line| !line.contains(&b'\r'));
            self.expecting = self.after_line(line.ok_or(ChunkError::Malformed)?)?;
            rest = &rest[end + 1..];
        }
        Ok(input.len() - rest.len())
    }

    fn after_line(&self, line: &[u8]) -> Result<Expecting, ChunkError> {
        match self.expecting {
            Expecting::Size => match chunk_size(line).ok_or(ChunkError::Malformed)? {
                0 => Ok(Expecting::Trailers { bytes_so_far: 0 }),
                size => Ok(Expecting::Data(size)),
            },
            Expecting::DataEnd if line.is_empty() => Ok(Expecting::Size),
            Expecting::Trailers { .. } if line.is_empty() => Ok(Expecting::Nothing),
            Expecting::Trailers { bytes_so_far } if bytes_so_far > MAX_HEAD_BYTES => {
                Err(ChunkError::Overlong)
            }
            Expecting::Trailers { bytes_so_far } if line.contains(&b':') => {
                Ok(Expecting::Trailers { bytes_so_far: bytes_so_far + line.len() })
            }
            _ => Err(ChunkError::Malformed),
        }
    }
}

fn chunk_size(line: &[u8]) -> Option<u64> {
    let (digits, rest) =
        line.split_at(line.iter().take_while(|byte| byte.is_ascii_hexdigit()).count());
    let extensions = rest.trim_ascii_start();
    (extensions.is_empty() || extensions.starts_with(b";")).then_some(())?;
    u64::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
}

/// Appends `data` as one chunk. No data makes the last chunk.
pub fn push_chunk(output: &mut Vec<u8>, data: &[u8]) {
    output.extend_from_slice(format!("{:x}\r\n", data.len()).as_bytes());
    output.extend_from_slice(data);
    output.extend_from_slice(b"\r\n");
}
