//! The protocols that an imposter can speak.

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

    pub fn is_http(self) -> bool {
        matches!(self, Self::Http | Self::Https)
    }
}
