//! Keeps a large body that is sent again and again in a memory file, from which the kernel can
//! send it without copying.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::limits::{MIRROR_AFTER_SENDS, MIRRORS_PER_SHARD};
use crate::model::Mirror;

/// Each of a shard's mirrors holds a share of this until its response is dropped.
#[derive(Default)]
pub(super) struct Mirrors(Arc<()>);

impl Mirrors {
    /// The file that holds `body`, once it has been sent often enough to deserve one.
    pub fn file<'a>(&self, mirror: &'a Mirror, body: &[u8]) -> Option<BorrowedFd<'a>> {
        if mirror.file.get().is_none()
            && mirror.sends.fetch_add(1, Relaxed) == MIRROR_AFTER_SENDS
            && Arc::strong_count(&self.0) <= MIRRORS_PER_SHARD
            && let Ok(file) = copy_to_file(body)
        {
            mirror.file.get_or_init(|| (file, self.0.clone()));
        }
        mirror.file.get().map(|(file, _)| file.as_fd())
    }
}

fn copy_to_file(body: &[u8]) -> io::Result<OwnedFd> {
    let mut file = File::from(memfd_create("body", MemfdFlags::CLOEXEC)?);
    file.write_all(body)?;
    Ok(file.into())
}
