mod mishaps;

use std::fs;
use std::path::Path;

use openraft::impls::leader_id_adv::LeaderId;
use openraft::storage::{RaftLogStorageExt, RaftStateMachine};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{EntryPayload, RaftSnapshotBuilder, StorageError};
use tempfile::TempDir;

use super::{Change, Entry, Log, LogId, Machine, Store, Types};
use crate::cluster::config::Op;
use crate::cluster::replication::{Command, Intent};

fn log_id(index: u64) -> LogId {
    LogId::new(LeaderId { term: 1, node_id: 1 }, index)
}

fn naming(id: u64, name: &str) -> Intent {
    let op = serde_json::to_string(&Op::NameFleet(name.into())).unwrap().into();
    Intent {
        id: id.into(),
        fingerprint: None,
        repeatable: true,
        origin: 1,
        seen: 0,
        accepted_ms: 1,
        op,
    }
}

fn entry(index: u64, name: &str) -> Entry {
    let command = Command { intent: naming(index, name), late: false, stamped_ms: 1 };
    Entry { log_id: log_id(index), payload: EntryPayload::Normal(command) }
}

struct Fresh {
    on_disk: bool,
}

impl StoreBuilder<Types, Log, Machine, TempDir> for Fresh {
    async fn build(&self) -> Result<(TempDir, Log, Machine), StorageError<Types>> {
        let dir = TempDir::new().unwrap();
        let store =
            if self.on_disk { Store::open(dir.path()).unwrap() } else { Store::in_memory() };
        Ok((dir, store.log, store.machine))
    }
}

#[tokio::test]
async fn the_store_passes_openrafts_suite_in_memory_and_on_disk() {
    for on_disk in [false, true] {
        Suite::test_all(Fresh { on_disk }).await.unwrap();
    }
}

/// A closed directory with a snapshot, a purged log and a parked write.
async fn used_directory() -> (TempDir, u64) {
    let dir = TempDir::new().unwrap();
    let mut store = Store::open(dir.path()).unwrap();
    store.log.blocking_append([entry(0, "snapshotted"), entry(1, "logged")]).await.unwrap();
    let applied = futures_util::stream::iter([Ok((entry(0, "snapshotted"), None))]);
    store.machine.apply(applied).await.unwrap();
    store.machine.build_snapshot().await.unwrap();
    store.disk.write(Change::PurgeThrough(log_id(0))).await.unwrap();
    store.disk.write(Change::Park(vec![(4, naming(9, "parked"))])).await.unwrap();
    store.disk.close().await;
    (dir, store.identity.node)
}

fn refusal(directory: &Path) -> String {
    Store::open(directory).err().expect("a refusal").to_string()
}

#[tokio::test]
async fn a_reopened_directory_has_all_it_held_and_admits_one_process() {
    let (dir, node) = used_directory().await;
    let store = Store::open(dir.path()).unwrap();
    assert_eq!((store.identity.node, store.parked), (node, vec![(4, naming(9, "parked"))]));
    assert_eq!(store.log.bytes(), naming(1, "logged").op.len());
    assert_eq!(
        store.machine.read(|replica, _| replica.config.fleet_name.clone()).unwrap(),
        "snapshotted"
    );
    assert!(refusal(dir.path()).contains("another process"));
}

#[tokio::test]
async fn a_damaged_directory_is_refused_and_never_started_afresh() {
    let damages: [fn(&Path); 7] = [
        |log| fs::write(log, b"").unwrap(),
        |log| fs::write(log, vec![b'x'; 1 << 20]).unwrap(),
        |log| fs::File::options().write(true).open(log).unwrap().set_len(5000).unwrap(),
        |log| fs::remove_file(log).unwrap(),
        |log| flip(log, b"logged"),
        |log| flip(log, b"parked"),
        |log| {
            fs::rename(log, log.with_file_name("flows.redb")).unwrap();
            fs::remove_file(log.with_file_name("FORMAT")).unwrap();
        },
    ];
    for (number, damage) in damages.into_iter().enumerate() {
        let (dir, _) = used_directory().await;
        damage(&dir.path().join("raft.redb"));
        for _ in 0..2 {
            assert!(refusal(dir.path()).contains("raft.redb is damaged"), "damage {number}");
        }
    }
}

fn flip(path: &Path, text: &[u8]) {
    let mut bytes = fs::read(path).unwrap();
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, text).collect();
    places.into_iter().for_each(|place| bytes[place] ^= 1);
    fs::write(path, bytes).unwrap();
}

#[tokio::test]
async fn another_format_or_a_log_with_a_hole_is_refused_by_name() {
    let (dir, _) = used_directory().await;
    let store = Store::open(dir.path()).unwrap();
    store.disk.write(Change::Append(vec![entry(3, "beyond")])).await.unwrap();
    store.disk.close().await;
    assert!(refusal(dir.path()).contains("entries are missing"));
    fs::write(dir.path().join("FORMAT"), "2\n").unwrap();
    assert!(refusal(dir.path()).contains("storage format `2`"));
}
