//! The requests that Mountebank recorded in a `--datadir`, one to a file.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use serde_json::Value;

use crate::cli::files;
use crate::model::headers::push_header;
use crate::model::{HttpRequest, Problem, Request, json};

/// The newest of them that fit in `max_bytes`, oldest first, with their Unix times in microseconds.
pub fn read(directory: &Path, max_bytes: usize) -> Result<Vec<(u64, Request<'static>)>, Problem> {
    let listing = directory.read_dir().and_then(|entries| {
        entries.map(|entry| entry.map(|entry| entry.path())).collect::<Result<Vec<_>, _>>()
    });
    let mut paths = match listing {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing.map_err(|error| files::failure("read", directory, error))?,
    };
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    // A name is the time in milliseconds, the process id and a counter, joined by dashes.
    paths.sort_by_cached_key(|path| {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        stem.split('-').map(|number| number.parse::<u64>().ok()).collect::<Vec<_>>()
    });
    let (mut requests, mut bytes) = (Vec::new(), 0);
    for path in paths.iter().rev() {
        bytes += path.metadata().map_or(0, |file| file.len());
        if bytes > max_bytes as u64 {
            let older = paths.len() - requests.len();
            let place = directory.display();
            tracing::warn!("{older} requests in {place} are past --journal-max-bytes; left out");
            break;
        }
        let saved = super::read_json(path)?;
        let time = chrono::DateTime::parse_from_rfc3339(saved["timestamp"].as_str().unwrap_or(""));
        requests.push((time.map_or(0, |time| time.timestamp_micros() as u64), request(saved)));
    }
    requests.reverse();
    Ok(requests)
}

fn request(saved: Value) -> Request<'static> {
    let (Some(method), Some(path)) = (saved["method"].as_str(), saved["path"].as_str()) else {
        let fields = saved.as_object().cloned().unwrap_or_default();
        return Request::Fields(fields.into());
    };
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs(&saved["query"]))
        .finish();
    let mut header_block = Vec::new();
    pairs(&saved["headers"])
        .for_each(|(name, value)| push_header(&mut header_block, name, &*value));
    let peer = saved["requestFrom"].as_str().and_then(|from| {
        let (address, port) = from.rsplit_once(':')?;
        Some(SocketAddr::new(address.parse().ok()?, port.parse().ok()?))
    });
    Request::Http(HttpRequest {
        method: method.to_owned().into(),
        target: if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }.into(),
        header_block: header_block.into(),
        body: saved["body"].as_str().unwrap_or_default().as_bytes().to_vec().into(),
        compressed_body: None,
        peer: peer.unwrap_or((Ipv4Addr::UNSPECIFIED, 0).into()),
    })
}

/// An object's members, once for each value of a repeated one.
fn pairs(object: &Value) -> impl Iterator<Item = (&String, Cow<'_, str>)> {
    object.as_object().into_iter().flatten().flat_map(|(name, value)| {
        json::one_or_many(value).iter().map(move |value| (name, json::to_text(value)))
    })
}
