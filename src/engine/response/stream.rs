//! Slow bodies: a response's `stream`.

use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;

use super::Draws;
use super::text::Escape;
use super::wait::Wait;
use super::written::Written;
use crate::limits::MAX_STREAM_PIECES;
use crate::model::json::to_text;
use crate::model::{Pacing, Piece, Problem, ProblemKind};

pub(super) enum Stream {
    Bandwidth { bytes_per_second: u64 },
    Chunks { cut: Cut, interval: Wait, events: Option<Events> },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    Bytes(usize),
    Word,
    Line,
    /// The body is server-sent events already.
    Event,
    /// The body is a JSON array.
    Element,
}

/// How each chunk is dressed as a server-sent event.
pub(super) struct Events {
    name: Option<String>,
    /// The text around each `${chunk}`.
    data: Vec<String>,
    escape: Escape,
    /// The data of one last event.
    done: Option<String>,
}

const CHUNK_TOKEN: &str = "${chunk}";

impl Stream {
    pub(super) fn compile(written: Written<'_>) -> Result<Self, Problem> {
        written.refuse_unknown(&["bytesPerSecond", "by", "interval", "sse"])?;
        if let Some(rate) = written.get("bytesPerSecond") {
            if ["by", "interval", "sse"].iter().any(|key| written.get(key).is_some()) {
                return Err(written.refuse("stream takes bytesPerSecond, or by and interval"));
            }
            return Ok(Self::Bandwidth { bytes_per_second: positive_size(&rate)? });
        }
        let by = written.require("by")?;
        let cut =
            match by.value.as_str() {
                Some("word") => Cut::Word,
                Some("line") => Cut::Line,
                Some("event") => Cut::Event,
                Some("element") => Cut::Element,
                _ => Cut::Bytes(positive_size(&by).map_err(|_| {
                    by.must_be("\"word\", \"line\", \"event\", \"element\" or a size")
                })? as usize),
            };
        let interval = written.require("interval")?;
        let interval = Wait::compile(interval.value).map_err(|why| interval.refuse(why))?;
        let events = match written.get("sse").filter(|sse| sse.value != false) {
            Some(sse) if matches!(cut, Cut::Bytes(_) | Cut::Event) => {
                return Err(sse.refuse("stream.sse needs `by` to be word, line or element"));
            }
            sse => sse.map(Events::compile).transpose()?,
        };
        Ok(Self::Chunks { cut, interval, events })
    }

    /// Whether every request gets the same timing.
    pub(super) fn is_steady(&self) -> bool {
        matches!(self, Self::Bandwidth { .. } | Self::Chunks { interval: Wait::Fixed(_), .. })
    }

    pub(super) fn content_type(&self) -> Option<&'static str> {
        match self {
            Self::Chunks { events: Some(_), .. } | Self::Chunks { cut: Cut::Event, .. } => {
                Some("text/event-stream")
            }
            Self::Chunks { cut: Cut::Element, .. } => Some("application/x-ndjson"),
            _ => None,
        }
    }

    /// The body as it is sent, and its timing.
    pub(super) fn pace(&self, body: Bytes, draws: &mut Draws) -> Result<(Bytes, Pacing), Problem> {
        let (cut, interval, events) = match self {
            &Self::Bandwidth { bytes_per_second } => {
                return Ok((body, Pacing::Bandwidth { bytes_per_second }));
            }
            Self::Chunks { cut, interval, events } => (*cut, interval, events.as_ref()),
        };
        let (body, lengths) = match (cut, events) {
            (Cut::Element, _) => elements(&body, events)?,
            (_, None) => (body.clone(), cut.lengths(&body)?),
            (_, Some(events)) => {
                let (mut chunks, mut rest) = (Chunks::default(), &body[..]);
                for length in cut.lengths(&body)? {
                    let (chunk, tail) = rest.split_at(length);
                    let text = String::from_utf8_lossy(chunk);
                    let ending: &[char] = if cut == Cut::Line { &['\r', '\n'] } else { &[] };
                    chunks.push(|out| events.write(out, text.trim_end_matches(ending)))?;
                    rest = tail;
                }
                chunks.finish(Some(events))?
            }
        };
        let piece = |(index, bytes)| Piece {
            bytes,
            after: if index == 0 { Duration::ZERO } else { interval.draw(draws) },
        };
        Ok((body, Pacing::Pieces(lengths.into_iter().enumerate().map(piece).collect())))
    }
}

fn positive_size(written: &Written<'_>) -> Result<u64, Problem> {
    Some(written.size()?).filter(|&size| size > 0).ok_or_else(|| written.must_be("1 or more"))
}

fn too_many_pieces() -> Problem {
    let message = format!("stream cuts this body into over {MAX_STREAM_PIECES} chunks; use fewer");
    Problem::new(ProblemKind::BehaviorError, message)
}

impl Cut {
    /// The length of each chunk.
    fn lengths(self, mut body: &[u8]) -> Result<Vec<usize>, Problem> {
        let mut lengths = Vec::new();
        while !body.is_empty() {
            if lengths.len() == MAX_STREAM_PIECES {
                return Err(too_many_pieces());
            }
            let length = self.first_end(body).unwrap_or(body.len()).min(body.len());
            lengths.push(length);
            body = &body[length..];
        }
        Ok(lengths)
    }

    fn first_end(self, body: &[u8]) -> Option<usize> {
        match self {
            Self::Bytes(size) => Some(size),
            Self::Word => {
                let starts_word =
                    |pair: &[u8]| pair[0].is_ascii_whitespace() && !pair[1].is_ascii_whitespace();
                body.windows(2).position(starts_word).map(|space| space + 1)
            }
            Self::Line | Self::Element => memchr::memchr(b'\n', body).map(|end| end + 1),
            Self::Event => memchr::memchr_iter(b'\n', body)
                .find(|&end| body[..end].ends_with(b"\n") || body[..end].ends_with(b"\n\r"))
                .map(|end| end + 1),
        }
    }
}

fn elements(body: &[u8], events: Option<&Events>) -> Result<(Bytes, Vec<usize>), Problem> {
    let elements: Vec<Value> = serde_json::from_slice(body).map_err(|_| {
        Problem::new(ProblemKind::BehaviorError, "stream by element needs a JSON array as the body")
    })?;
    let mut chunks = Chunks::default();
    for element in &elements {
        chunks.push(|out| match events {
            Some(events) => events.write(out, &to_text(element)),
            None => out.extend_from_slice(format!("{element}\n").as_bytes()),
        })?;
    }
    chunks.finish(events)
}

/// A body that is being put together chunk by chunk.
#[derive(Default)]
struct Chunks {
    body: Vec<u8>,
    lengths: Vec<usize>,
}

impl Chunks {
    fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<(), Problem> {
        if self.lengths.len() == MAX_STREAM_PIECES {
            return Err(too_many_pieces());
        }
        let start = self.body.len();
        write(&mut self.body);
        self.lengths.push(self.body.len() - start);
        Ok(())
    }

    fn finish(mut self, events: Option<&Events>) -> Result<(Bytes, Vec<usize>), Problem> {
        if let Some(done) = events.and_then(|events| events.done.as_ref()) {
            self.push(|out| write_data(out, done.as_bytes()))?;
        }
        Ok((self.body.into(), self.lengths))
    }
}

impl Events {
    fn compile(written: Written<'_>) -> Result<Self, Problem> {
        if written.value != true {
            written.refuse_unknown(&["event", "data", "done"])?;
        }
        let name = written.get("event").map(|name| match name.text()? {
            text if text.contains(['\r', '\n']) => Err(name.must_be("one line")),
            text => Ok(text.to_owned()),
        });
        let (data, escape) = match written.get("data") {
            None => (CHUNK_TOKEN.into(), Escape::None),
            Some(data) if !to_text(data.value).contains(CHUNK_TOKEN) => {
                return Err(data.refuse("stream.sse.data must hold ${chunk} where the text goes"));
            }
            Some(data) if data.value.is_string() => (to_text(data.value), Escape::None),
            Some(data) => (to_text(data.value), Escape::Json),
        };
        Ok(Self {
            name: name.transpose()?,
            data: data.split(CHUNK_TOKEN).map(str::to_owned).collect(),
            escape,
            done: written.get("done").map(|done| to_text(done.value).into_owned()),
        })
    }

    fn write(&self, out: &mut Vec<u8>, chunk: &str) {
        if let Some(name) = &self.name {
            out.extend_from_slice(format!("event: {name}\n").as_bytes());
        }
        let mut data = self.data[0].as_bytes().to_vec();
        for text in &self.data[1..] {
            self.escape.write(&mut data, chunk);
            data.extend_from_slice(text.as_bytes());
        }
        write_data(out, &data);
    }
}

/// Ends an event with `data`. Each of its lines gets a field, so no text can start another event.
fn write_data(out: &mut Vec<u8>, data: &[u8]) {
    let lines = data
        .split(|&byte| byte == b'\n')
        .flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r'));
    for line in lines {
        out.extend_from_slice(b"data: ");
        out.extend_from_slice(line);
        out.push(b'\n');
    }
    out.push(b'\n');
}
