//! Config documents behind URLs.

use http::StatusCode;
use http::header::{ETAG, HeaderValue, IF_NONE_MATCH};
use parking_lot::Mutex;
use url::Url;

use crate::cli::client::Trust;
use crate::cli::files;
use crate::limits;
use crate::model::Problem;

pub struct Remote {
    url: Url,
    trust: Trust,
    /// The last text that came with an `ETag`.
    cached: Mutex<Option<(HeaderValue, String)>>,
}

impl Remote {
    pub fn new(url: Url, trust: Trust) -> Self {
        Self { url, trust, cached: Mutex::new(None) }
    }

    /// Without the user, the password and the query, any of which may be a secret.
    pub fn name(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    pub fn fetch(&self) -> Result<String, Problem> {
        self.exchange()
            .map_err(|cause| Problem::bad_data(format!("cannot fetch {}: {cause}", self.name())))
    }

    fn exchange(&self) -> Result<String, Box<dyn std::error::Error>> {
        let mut cached = self.cached.lock();
        let url = self.url.as_str();
        let mut request = self.trust.agent(url, limits::SOURCE_FETCH_WAIT).get(url);
        if let Some((tag, _)) = &*cached {
            request = request.header(IF_NONE_MATCH, tag);
        }
        let (head, body) = request.call()?.into_parts();
        match (head.status, &*cached) {
            (StatusCode::NOT_MODIFIED, Some((_, text))) => Ok(text.clone()),
            (StatusCode::OK, _) => {
                let text = files::text_from(body.into_reader())?;
                *cached = head.headers.get(ETAG).map(|tag| (tag.clone(), text.clone()));
                Ok(text)
            }
            (status, _) => Err(format!("it answered {status}").into()),
        }
    }
}
