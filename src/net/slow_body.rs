//! Hands out a response body piece by piece, each when it is due.

use std::time::{Duration, Instant};

use bytes::Bytes;

use super::runtime;
use crate::limits::BANDWIDTH_TICKS_PER_SECOND;
use crate::model::{HttpResponse, Pacing};

pub(super) struct SlowBody<'a> {
    rest: Bytes,
    pacing: Option<&'a Pacing>,
    stream: Option<flume::Receiver<Bytes>>,
    /// Times are counted from the start, so lateness does not add up.
    due: Instant,
    pieces_sent: usize,
}

impl<'a> SlowBody<'a> {
    pub fn new(response: &'a HttpResponse, stream: Option<flume::Receiver<Bytes>>) -> Self {
        Self {
            rest: response.body().clone(),
            pacing: response.pacing(),
            stream,
            due: Instant::now(),
            pieces_sent: 0,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.stream.is_none() && self.rest.is_empty()
    }

    /// A piece may be empty. `None` follows the last.
    pub async fn next(&mut self) -> Option<Bytes> {
        if let Some(stream) = &self.stream {
            return stream.recv_async().await.ok();
        }
        if self.rest.is_empty() {
            return None;
        }
        let (size, pause) = match self.pacing {
            Some(&Pacing::Bandwidth { bytes_per_second }) => {
                let size = (bytes_per_second.div_ceil(BANDWIDTH_TICKS_PER_SECOND) as usize)
                    .min(self.rest.len());
                (size, Duration::from_secs_f64(size as f64 / bytes_per_second as f64))
            }
            Some(Pacing::Pieces(pieces)) if let Some(piece) = pieces.get(self.pieces_sent) => {
                (piece.bytes, piece.after)
            }
            _ => (self.rest.len(), Duration::ZERO),
        };
        self.pieces_sent += 1;
        self.due += pause;
        runtime::sleep_until(self.due).await;
        Some(self.rest.split_to(size.min(self.rest.len())))
    }
}
