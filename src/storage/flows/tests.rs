use super::*;
use crate::cluster::flows::Stamp;
use crate::storage::mishaps::{self, FakeDisk, Outcome, Subject};

#[test]
fn a_seal_vouches_for_one_start_only_and_boot_numbers_never_fall() {
    let folder = tempfile::tempdir().unwrap();
    let (mut log, first) = FlowLog::open(folder.path(), 5_000).unwrap();
    log.seal().unwrap();
    drop(log);
    let [second, third] = [0, 0].map(|clock| FlowLog::open(folder.path(), clock).unwrap().1);
    assert!(!second.follows_crash && third.follows_crash);
    assert!(first.boot < second.boot && second.boot < third.boot);
}

#[test]
fn a_log_in_another_format_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (mut log, _) = FlowLog::open(folder.path(), 0).unwrap();
    log.commit(|transaction| {
        transaction.open_table(META)?.insert("format", 2)?;
        Ok(())
    })
    .unwrap();
    drop(log);
    for _ in 0..2 {
        let message = FlowLog::open(folder.path(), 0).err().unwrap().to_string();
        assert!(message.contains("format 2") && message.contains(FILE_NAME), "{message}");
    }
}

fn log_on(disk: &FakeDisk) -> FlowLog {
    FlowLog { path: FILE_NAME.into(), file: disk.file(), next_batch: 0, bytes: 0 }
}

/// Appends, a compaction, a stop, and a start that goes on.
impl Subject for FlowLog {
    const COMMITS: usize = 6;

    fn create(disk: &FakeDisk) -> Self {
        let mut log = log_on(disk);
        log.note_start(0).unwrap();
        log
    }

    fn commit(&mut self, number: usize) -> Outcome<()> {
        let update = |partition, bytes| Update {
            partition,
            stamp: Stamp { step: number as u64, ..Stamp::default() },
            whole: None,
            changes: vec![7; bytes],
        };
        Ok(match number {
            0 => self.append(&vec![update(1, 100), update(2, 9_000)]),
            2 => self.drop_before(Mark { batch: 1, bytes: 0 }),
            3 => self.seal(),
            4 => self.note_start(0).map(drop),
            _ => self.append(&vec![update(1, 3_000)]),
        }?)
    }

    fn contents(disk: &FakeDisk) -> Outcome<String> {
        let (mut log, mut updates) = (log_on(disk), Vec::new());
        let Start { boot, follows_crash, .. } = log.note_start(0)?;
        log.replay(|update| updates.push(xxhash_rust::xxh3::xxh3_64(&wire::encode(update))))?;
        Ok(format!("{:?}", (boot, follows_crash, updates)))
    }
}

#[test]
fn a_power_cut_leaves_every_synced_batch_and_no_part_of_another() {
    mishaps::cut_the_power::<FlowLog>();
}

#[test]
fn a_full_disk_leaves_every_synced_batch_and_no_part_of_another() {
    mishaps::fill_the_disk::<FlowLog>(false);
}

#[test]
fn a_flipped_bit_is_refused_or_harmless() {
    mishaps::flip_bytes::<FlowLog>();
}
