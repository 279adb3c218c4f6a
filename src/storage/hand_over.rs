//! A member's note to its next start that others have all the requests that it counted.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::file::sync_name;

const FILE_NAME: &str = "HANDED_OVER";

/// Losing the note is harmless: reads are then marked partial for nothing.
pub fn leave_note(folder: &Path) -> io::Result<()> {
    File::create(folder.join(FILE_NAME)).map(drop)
}

/// Whether there was a note. It is gone for good before this run counts a request.
pub fn take_note(folder: &Path) -> io::Result<bool> {
    let path = folder.join(FILE_NAME);
    match fs::remove_file(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => removed.and_then(|()| sync_name(&path)).map(|()| true),
    }
}
