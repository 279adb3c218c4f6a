//! What happens to a response once its fields are settled.

use bytes::Bytes;

use super::Draws;
use super::conditional::Conditional;
use super::failure::Failure;
use super::form::Parts;
use super::rules::Rules;
use super::stream::Stream;
use crate::model::{HttpRequest, Reply};

#[derive(Default)]
pub(super) struct Delivery {
    /// Sent as the body.
    pub generated: Option<Bytes>,
    pub conditional: Option<Box<Conditional>>,
    pub stream: Option<Box<Stream>>,
    /// Header lines that say where the response came from.
    pub markers: Vec<u8>,
}

impl Delivery {
    /// Whether the same parts always give the same reply.
    pub(super) fn is_steady(&self) -> bool {
        self.conditional.is_none() && self.stream.as_deref().is_none_or(Stream::is_steady)
    }

    /// `asked` is the request and the time at which its stub was written.
    pub(super) fn reply(
        &self,
        mut parts: Parts<'_>,
        asked: Option<(&HttpRequest<'_>, u64)>,
        rules: &Rules,
        draws: &mut Draws,
    ) -> Result<Reply, Failure> {
        if let Some(generated) = &self.generated {
            (parts.body, parts.is_json) = (generated.clone(), false);
        }
        let mut pacing = None;
        if let Some(stream) = &self.stream {
            stream.content_type().into_iter().for_each(|it| parts.suggest_content_type(it));
            let (body, timing) = stream.pace(parts.body, draws)?;
            (parts.body, pacing) = (body, Some(timing));
        }
        if let Some((conditional, (request, written_at))) = self.conditional.as_ref().zip(asked) {
            conditional.apply(&mut parts, request, written_at);
        }
        Ok(parts.into_reply(rules, &self.markers, pacing))
    }
}
