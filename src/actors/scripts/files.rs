//! Scripts' access to the disk.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use crate::limits::{MAX_INLINE_SCRIPT_FILE_BYTES, MAX_SCRIPT_DATA_BYTES};
use crate::script::{FileReply, FileRequest};

/// Whether the request could hold a shard for longer than a time slice.
pub fn is_slow(request: &FileRequest) -> bool {
    // A pipe or a device can block for ever.
    let is_large_or_special = |path: &Path, limit| {
        fs::metadata(path).is_ok_and(|file| !file.is_file() || file.len() > limit)
    };
    match request {
        FileRequest::Read(path) => is_large_or_special(path, MAX_INLINE_SCRIPT_FILE_BYTES),
        FileRequest::Write { path, data, .. } => {
            data.len() as u64 > MAX_INLINE_SCRIPT_FILE_BYTES || is_large_or_special(path, u64::MAX)
        }
        FileRequest::List(_) | FileRequest::Remove { recursive: true, .. } => true,
        _ => false,
    }
}

pub fn serve(request: FileRequest) -> io::Result<FileReply> {
    let done = |result: io::Result<()>| result.map(|()| Value::Null);
    let reply = match request {
        FileRequest::Read(path) => return read(&path).map(FileReply::Bytes),
        FileRequest::Write { path, data, append } => {
            let mut file = fs::File::options()
                .create(true)
                .write(true)
                .append(append)
                .truncate(!append)
                .open(path)?;
            done(file.write_all(&data))
        }
        FileRequest::Describe(path) => describe(&fs::metadata(path)?),
        FileRequest::List(path) => {
            let names = fs::read_dir(path)?
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
            let mut names: Vec<String> = names.collect::<io::Result<_>>()?;
            names.sort();
            Ok(names.into())
        }
        FileRequest::Resolve(path) => Ok(fs::canonicalize(path)?.to_string_lossy().into()),
        FileRequest::MakeDirectory { path, recursive } => {
            done(fs::DirBuilder::new().recursive(recursive).create(path))
        }
        FileRequest::Remove { path, recursive } => {
            done(match (fs::symlink_metadata(&path)?.is_dir(), recursive) {
                (true, true) => fs::remove_dir_all(path),
                (true, false) => fs::remove_dir(path),
                (false, _) => fs::remove_file(path),
            })
        }
        FileRequest::Rename(from, to) => done(fs::rename(from, to)),
    };
    reply.map(FileReply::Json)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MAX_SCRIPT_DATA_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_SCRIPT_DATA_BYTES {
        let message =
            format!("a script may read at most {} MiB at once", MAX_SCRIPT_DATA_BYTES >> 20);
        return Err(io::Error::new(ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

fn describe(file: &fs::Metadata) -> io::Result<Value> {
    let modified = file.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    let kind = match (file.is_file(), file.is_dir()) {
        (true, _) => "file",
        (_, true) => "directory",
        _ => "other",
    };
    Ok(json!({ "size": file.len(), "mtimeMs": modified.as_secs_f64() * 1e3, "kind": kind }))
}
