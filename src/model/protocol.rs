//! The protocols that an imposter can speak.

use base64::prelude::{BASE64_STANDARD, Engine};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    Http,
    Https,
    /// In `binary` mode, data is base64 in requests, predicates and responses.
    Tcp {
        binary: bool,
    },
    Smtp,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
            Self::Tcp { .. } => "tcp",
            Self::Smtp => "smtp",
        }
    }

    /// The fields of a request, as predicates and scripts see it.
    pub fn request_fields(self) -> &'static [&'static str] {
        match self {
            Self::Http | Self::Https => {
                &["requestFrom", "method", "path", "query", "headers", "body", "ip", "form"]
            }
            Self::Tcp { .. } => &["requestFrom", "ip", "data"],
            Self::Smtp => &[
                "requestFrom",
                "ip",
                "envelopeFrom",
                "envelopeTo",
                "from",
                "to",
                "cc",
                "bcc",
                "subject",
                "priority",
                "references",
                "inReplyTo",
                "text",
                "html",
                "attachments",
            ],
        }
    }

    /// Bytes of a tcp exchange as predicates, scripts and recordings see them.
    pub fn data_text(self, data: &[u8]) -> String {
        match self {
            Self::Tcp { binary: true } => BASE64_STANDARD.encode(data),
            _ => String::from_utf8_lossy(data).into_owned(),
        }
    }

    pub fn is_http(self) -> bool {
        matches!(self, Self::Http | Self::Https)
    }
}
