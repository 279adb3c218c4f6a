use super::{Log, intent};
use crate::cluster::config::Op;
use crate::cluster::replication::{Intent, RequestKey, is_expired};
use crate::limits::{DEDUP_UNKEYED_BYTES, DEDUP_WINDOW};
use crate::model::ProblemKind;

const DAY_MS: u64 = DEDUP_WINDOW.as_millis() as u64;

fn naming(id: u128, name: &str) -> Intent {
    Intent { fingerprint: Some(name.len() as u64), ..intent(id, 1, &Op::NameFleet(name.into())) }
}

#[test]
fn a_repeat_gets_the_first_outcome_even_from_a_restored_replica() {
    let mut log = Log::default();
    let first = log.append(&naming(1, "a"), false, 1);
    log.append(&naming(2, "b"), false, 2);
    log.0 = serde_json::from_str(&serde_json::to_string(&log.0).unwrap()).unwrap();
    let again = log.append(&naming(1, "a"), true, DAY_MS);
    assert!(again.repeated && (again.index, again.outcome) == (first.index, first.outcome));
    assert_eq!(log.0.config.fleet_name.as_deref(), Some("b"));
    let other = log.append(&naming(1, "another"), false, DAY_MS);
    assert_eq!(other.outcome.unwrap_err().kind, ProblemKind::KeyReused);
}

#[test]
fn after_a_day_of_log_time_a_key_is_new_and_a_parked_write_has_expired() {
    let mut log = Log::default();
    log.append(&naming(1, "a"), false, 1);
    log.append(&naming(2, "b"), false, DAY_MS + 1);
    // A leader with a slow clock does not bring them back.
    assert!(is_expired(&log.append(&naming(3, "c"), true, 5).outcome.unwrap_err()));
    assert!(log.0.receipt(3, DAY_MS).unwrap().outcome.is_err());
    assert_eq!(log.0.config.fleet_name.as_deref(), Some("b"));
    assert_eq!(log.append(&naming(1, "anew"), false, 5).outcome.unwrap().revision, 4);
}

#[test]
fn a_flood_of_writes_evicts_no_key_and_lets_no_replay_apply_twice() {
    let mut log = Log::default();
    let forgotten = intent(1, 2, &Op::RotateSessions);
    log.append(&forgotten, false, 1);
    log.append(&naming(2, "keyed"), false, 1);
    let wordy = Op::DeleteRoute { id: "x".repeat(DEDUP_UNKEYED_BYTES / 2), if_match: None };
    (10..13).for_each(|id| _ = log.append(&intent(id, 3, &wordy), false, 1));
    assert!(log.0.receipt(1, 1).is_none() && log.0.receipt(2, 1).is_some());
    assert!(is_expired(&log.append(&forgotten, true, 2).outcome.unwrap_err()));
    assert_eq!(log.0.config.session_epoch, 1);
    let never_sent = Intent { accepted_ms: 2, ..intent(3, 2, &Op::RotateSessions) };
    assert!(log.append(&never_sent, true, 2).outcome.is_ok());
}

#[test]
fn a_uuid_is_its_own_op_id_and_the_parts_of_a_request_do_not_run_together() {
    let uuid = "6ba7b810-9dad-11d1-80b4-00c04fd430c8";
    assert_eq!(RequestKey::new(uuid, &[]).op_id.to_string(), uuid);
    let (one, other) = (RequestKey::new("k", &[b"ab", b"c"]), RequestKey::new("k", &[b"a", b"bc"]));
    assert!(one.op_id == other.op_id && one.fingerprint != other.fingerprint);
}
