//! The thread that writes flows to disk: once a sync period, and at once when asked.

use std::io;
use std::mem;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::cluster::flows::{Keeper, Update};
use crate::limits::{
    FLOW_BATCH_BYTES, FLOW_DISK_RETRY_PAUSE, FLOW_PARTITIONS, FLOW_SYNC_QUEUE, MIN_FLOW_LOG_BYTES,
    PARTITIONS_REWRITTEN_PER_SYNC,
};
use crate::storage::flows::{FlowLog, FlowLogError, Mark};

enum Request {
    /// Dropped when the mailbox is full, since a sync is then on its way.
    Hurry,
    /// Waits for room. The sender is dropped if the sync fails.
    Sync(oneshot::Sender<()>),
    /// Waits for room.
    Stop,
}

pub(super) struct Saver {
    requests: flume::Sender<Request>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Saver {
    pub fn start(log: FlowLog, keeper: Arc<Keeper>, period: Duration) -> io::Result<Self> {
        let (requests, mailbox) = flume::bounded(FLOW_SYNC_QUEUE);
        let writer = Writer { log, keeper, min_log_bytes: MIN_FLOW_LOG_BYTES, rewrite: None };
        let thread = std::thread::Builder::new().name("flow-saver".into());
        let thread = thread.spawn(move || writer.run(&mailbox, period))?;
        Ok(Self { requests, thread: Mutex::new(Some(thread)) })
    }

    pub fn hurry(&self) {
        self.requests.try_send(Request::Hurry).ok();
    }

    /// Whether every change made before the call is now on disk.
    pub async fn sync(&self) -> bool {
        let (sender, synced) = oneshot::channel();
        self.requests.send_async(Request::Sync(sender)).await.ok();
        synced.await.is_ok()
    }

    /// Syncs a last time and closes the file.
    pub async fn stop(&self) {
        let Some(thread) = self.thread.lock().take() else { return };
        self.requests.send_async(Request::Stop).await.ok();
        tokio::task::spawn_blocking(move || thread.join()).await.ok();
    }
}

struct Writer {
    log: FlowLog,
    keeper: Arc<Keeper>,
    min_log_bytes: usize,
    /// While the log is being compacted: where the fresh copy begins, and its next partition.
    rewrite: Option<(Mark, usize)>,
}

impl Writer {
    fn run(mut self, mailbox: &flume::Receiver<Request>, period: Duration) {
        let mut is_failing = false;
        loop {
            let first = mailbox.recv_timeout(period).ok();
            let requests: Vec<_> = first.into_iter().chain(mailbox.drain()).collect();
            let is_stopping = requests.iter().any(|request| matches!(request, Request::Stop));
            let is_last = is_stopping || mailbox.is_disconnected();
            match self.sync() {
                Ok(()) => {
                    if mem::take(&mut is_failing) {
                        tracing::info!("flow state is being saved again");
                    }
                    for request in requests {
                        if let Request::Sync(sender) = request {
                            sender.send(()).ok();
                        }
                    }
                }
                Err(error) => {
                    if !mem::replace(&mut is_failing, true) || is_last {
                        tracing::error!("cannot save {error}; recent changes are only in memory");
                    }
                    std::thread::sleep(FLOW_DISK_RETRY_PAUSE);
                }
            }
            if is_last {
                // Without a seal the next start only waits for more holders, so a failure is harmless.
                if is_stopping && !is_failing && !self.keeper.may_have_lost_steps() {
                    self.log.seal().ok();
                }
                return;
            }
        }
    }

    fn sync(&mut self) -> Result<(), FlowLogError> {
        if self.log.bytes() > self.min_log_bytes.max(2 * self.keeper.bytes()) {
            self.rewrite.get_or_insert((self.log.end(), 0));
        }
        if let Some((_, next)) = &mut self.rewrite {
            let share = self.keeper.partitions().skip(*next).take(PARTITIONS_REWRITTEN_PER_SYNC);
            share.for_each(|id| self.keeper.save_whole(id));
            *next += PARTITIONS_REWRITTEN_PER_SYNC;
        }
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for id in self.keeper.partitions() {
            let Some(update) = self.keeper.take_unsaved(id) else { continue };
            bytes += update.changes.len();
            batch.push(update);
            if bytes >= FLOW_BATCH_BYTES {
                self.append(mem::take(&mut batch))?;
                bytes = 0;
            }
        }
        if !batch.is_empty() {
            self.append(batch)?;
        }
        let finished = self.rewrite.take_if(|(_, next)| *next >= FLOW_PARTITIONS);
        finished.map_or(Ok(()), |(mark, _)| self.log.drop_before(mark))
    }

    fn append(&mut self, batch: Vec<Update>) -> Result<(), FlowLogError> {
        let result = self.log.append(&batch);
        for Update { partition, stamp, .. } in batch {
            if result.is_ok() {
                self.keeper.note_saved(partition, stamp);
            } else {
                self.keeper.save_whole(partition);
            }
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::cluster::flows::{Keeping, Now, Setup};
    use crate::model::flow::Durability;
    use crate::storage::flows::Start;

    fn open(folder: &Path) -> Writer {
        let (mut log, Start { boot, .. }) = FlowLog::open(folder, 0).unwrap();
        let keeper = Keeper::new(Setup { boot, has_disk: true, ..Setup::lone(usize::MAX) });
        log.replay(|update| keeper.restore(update, true)).unwrap();
        keeper.stand_alone();
        Writer { log, keeper: Arc::new(keeper), min_log_bytes: 0, rewrite: None }
    }

    fn turn(writer: &Writer, flow: u8, durability: Durability) -> u64 {
        let (keeping, now) =
            (Keeping { durability, ..Keeping::default() }, Now { steady_ms: 0, unix_ms: 0 });
        writer
            .keeper
            .execute(&[flow], keeping, now, |flow| flow.advance(), || Box::new(|| ()))
            .unwrap()
            .result
    }

    #[test]
    fn a_restart_at_any_stage_of_compaction_finds_every_saved_step_and_no_volatile_one() {
        let folder = tempfile::tempdir().unwrap();
        let syncs_per_rewrite = FLOW_PARTITIONS / PARTITIONS_REWRITTEN_PER_SYNC;
        let (mut position, mut log_has_shrunk) = (0, false);
        for syncs in [1, syncs_per_rewrite / 2, syncs_per_rewrite + 2, 1] {
            let mut writer = open(folder.path());
            assert_eq!(turn(&writer, 99, Durability::None), 0);
            for _ in 0..syncs {
                (0..20)
                    .for_each(|flow| assert_eq!(turn(&writer, flow, Durability::Async), position));
                position += 1;
                let before = writer.log.bytes();
                writer.sync().unwrap();
                log_has_shrunk |= writer.log.bytes() < before;
            }
        }
        assert!(log_has_shrunk);
    }
}
