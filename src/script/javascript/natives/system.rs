//! Files, timers and sockets: translates a script's arguments into requests to the host.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::Duration;

use rquickjs::{Ctx, Exception, Object, Result, Value};

use super::Call;
use crate::model::settings::PemIdentity;
use crate::script::javascript::convert::to_js;
use crate::script::rift::push_checked_header;
use crate::script::{FileReply, FileRequest, HttpCall, Operation};

/// An `Error` with the `code` that Node would give it.
pub fn system_error<'js>(ctx: &Ctx<'js>, error: &io::Error, action: &str) -> Result<Value<'js>> {
    let code = match error.kind() {
        ErrorKind::NotFound => "ENOENT",
        ErrorKind::PermissionDenied => "EACCES",
        ErrorKind::AlreadyExists => "EEXIST",
        ErrorKind::IsADirectory => "EISDIR",
        ErrorKind::NotADirectory => "ENOTDIR",
        ErrorKind::DirectoryNotEmpty => "ENOTEMPTY",
        ErrorKind::FileTooLarge => "EFBIG",
        ErrorKind::InvalidInput => "EINVAL",
        ErrorKind::ConnectionRefused => "ECONNREFUSED",
        ErrorKind::ConnectionReset | ErrorKind::UnexpectedEof => "ECONNRESET",
        ErrorKind::BrokenPipe => "EPIPE",
        ErrorKind::TimedOut => "ETIMEDOUT",
        ErrorKind::HostUnreachable => "ENOTFOUND",
        _ => "EIO",
    };
    let exception = Exception::from_message(ctx.clone(), &format!("{code}: {error}{action}"))?;
    exception.set("code", code)?;
    Ok(exception.into_value())
}

pub fn file<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    call.check_time()?;
    let (action, name) = (call.text(0)?, call.text(1)?);
    let path = PathBuf::from(&name);
    let request = match action.as_str() {
        "open" => FileRequest::Read(path),
        "write" | "append" => {
            FileRequest::Write { path, data: call.bytes(2)?, append: action == "append" }
        }
        "stat" => FileRequest::Describe(path),
        "scandir" => FileRequest::List(path),
        "realpath" => FileRequest::Resolve(path),
        "mkdir" => FileRequest::MakeDirectory { path, recursive: call.get(2)? },
        "rm" => FileRequest::Remove { path, recursive: call.get(2)? },
        "rename" => FileRequest::Rename(path, call.text(2)?.into()),
        _ => return Err(call.throw(format!("no file action `{action}`"))),
    };
    match call.host().file(request) {
        Ok(FileReply::Bytes(bytes)) => call.give_bytes(&bytes),
        Ok(FileReply::Json(value)) => to_js(&call.ctx, &value),
        Err(error) => {
            Err(call.ctx.throw(system_error(&call.ctx, &error, &format!(", {action} '{name}'"))?))
        }
    }
}

pub fn perform<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    let action = call.text(1)?;
    let operation = match action.as_str() {
        "timer" => Operation::Timer(Duration::from_millis(call.get(2)?)),
        "http" => Operation::Http(Box::new(http_call(call)?)),
        "connect" => Operation::Connect { host: call.text(2)?, port: call.get(3)? },
        "write" => Operation::Write(call.bytes(2)?),
        "end" => Operation::End,
        "cancel" => Operation::Cancel,
        _ => return Err(call.throw(format!("no operation `{action}`"))),
    };
    call.host().perform(call.get(0)?, operation).map_err(|reason| call.throw(reason))?;
    call.give(rquickjs::Undefined)
}

fn http_call(call: &Call<'_, '_>) -> Result<HttpCall> {
    let (method, address) = (call.text(2)?, call.text(3)?);
    http::Method::try_from(method.as_str())
        .map_err(|_| call.throw(format!("invalid method {method:?}")))?;
    let url = url::Url::parse(&address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| call.throw(format!("{address:?} is not an http or https URL")))?;
    let mut header_block = Vec::new();
    for [name, value] in call.get::<Vec<String>>(4)?.as_chunks().0 {
        push_checked_header(&mut header_block, name, value).map_err(|reason| call.throw(reason))?;
    }
    let tls: Object = call.get(6)?;
    let [roots, cert, key, passphrase] =
        ["ca", "cert", "key", "passphrase"].map(|name| tls.get::<_, Option<String>>(name));
    Ok(HttpCall {
        method,
        url,
        header_block,
        body: call.bytes(5)?,
        verify_certificate: tls.get("verifies")?,
        roots: roots?,
        identity: cert?
            .zip(key?)
            .map(|(cert, key)| PemIdentity { cert, key })
            .zip(Some(passphrase?)),
    })
}
