//! The only code that names an executor: start one, spawn on it, and park it on a descriptor.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::OnceLock;

use futures_util::future::LocalBoxFuture;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::model::settings::RuntimeKind;

/// Why glommio cannot run here, if it cannot. Call it before starting threads: glommio registers
/// for memory barriers, which takes the kernel milliseconds once a process has several.
pub fn glommio_obstacle() -> Option<&'static str> {
    static OBSTACLE: OnceLock<Option<String>> = OnceLock::new();
    let probe = || {
        glommio::early_init();
        glommio_executor().err().map(|error| error.to_string())
    };
    OBSTACLE.get_or_init(probe).as_deref()
}

fn glommio_executor() -> io::Result<glommio::LocalExecutor> {
    // Sockets go through the readiness set, so the rings need no buffers and little depth.
    let builder = glommio::LocalExecutorBuilder::default().io_memory(0).ring_depth(16);
    builder.make().map_err(|error| io::Error::other(error.to_string()))
}

pub(super) fn block_on(
    kind: RuntimeKind,
    root: LocalBoxFuture<'static, io::Result<()>>,
) -> io::Result<()> {
    match kind {
        RuntimeKind::Glommio => glommio_executor()?.run(root),
        RuntimeKind::Portable => {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
            let tasks = tokio::task::LocalSet::new();
            // As a task, the root takes its turn in the same queue as the tasks it wakes.
            let root = tasks.spawn_local(root);
            tasks.block_on(&runtime, root)?
        }
    }
}

/// Queues `task` behind those already runnable. It never starts inside this call.
pub(super) fn spawn(kind: RuntimeKind, task: impl Future<Output = ()> + 'static) {
    match kind {
        RuntimeKind::Glommio => {
            let queued = glommio::spawn_local_into(task, glommio::TaskQueueHandle::default());
            queued.expect("an executor always has its default queue").detach();
        }
        // Sockets share turns by their own rule, and tokio's budget would wake tasks behind our back.
        RuntimeKind::Portable => {
            drop(tokio::task::spawn_local(tokio::task::coop::unconstrained(task)))
        }
    }
}

/// Sleeps in the executor until `descriptor` is readable.
pub(super) async fn park(kind: RuntimeKind, descriptor: BorrowedFd<'_>) -> io::Result<()> {
    match kind {
        RuntimeKind::Glommio => Ok(glommio::io::PollableFd::new(descriptor)?.readable().await?),
        #[expect(
            deprecated,
            reason = "unsound only if the descriptor can close, and this one is borrowed"
        )]
        RuntimeKind::Portable => {
            AsyncFd::with_interest(descriptor, Interest::READABLE)?.readable().await.map(drop)
        }
    }
}
