//! The `--cluster` flags and the `cluster` commands.

use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::*;
use crate::support::{fissure, free_port};

#[test]
fn an_unsafe_or_incomplete_clustered_start_is_refused_with_the_fix() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("blank"), "\u{feff} \r\n").unwrap();
    let bind = "--cluster-bind=127.0.0.1:0";
    for (flags, fix) in [
        (&["--cluster-secret=s"][..], "needs --cluster-bind"),
        (&["--cluster-bind=0.0.0.0:0", "--cluster-secret=s"], "--cluster-bind-public-ok"),
        (
            &["--cluster-bind=0", "--cluster-bind-public-ok", "--cluster-secret=s"],
            "--cluster-advertise",
        ),
        (&[bind], "exactly one of --cluster-secret"),
        (&[bind, "--cluster-secret=s", "--cluster-insecure"], "exactly one of --cluster-secret"),
        (&[bind, "--cluster-secret-file=blank"], "blank is empty"),
        (&[bind, "--cluster-secret-file=missing"], "cannot read missing"),
        (&[bind, "--cluster-secret=s", "--cluster-seeds=node-1"], "`node-1`: write HOST:PORT"),
        (&[bind, "--cluster-secret=s"], "--cluster-allow-solo"),
    ] {
        let mut command = fissure(dir.path());
        let output = command
            .args(["--cluster", "--host=127.0.0.1", "--port=0"])
            .args(flags)
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(fix), "{flags:?}: {said}");
    }
}

#[test]
fn a_secret_file_saved_by_any_editor_is_the_same_secret() {
    let fleet = Fleet::start(1, &[]);
    let text = format!("\u{feff}{}\r\n", harness::SECRET);
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        fs::write(fleet[0].dir.path().join("secret"), bytes).unwrap();
        let words = ["cluster", "remove-node", "1", "--cluster-secret-file=secret", "--via"];
        assert!(
            fleet[0]
                .command()
                .args(words)
                .arg(fleet[0].peer_address())
                .output()
                .unwrap()
                .status
                .success()
        );
    }
}

#[test]
fn status_shows_each_members_role_and_state() {
    let mut fleet = Fleet::start(3, &[]);
    let (_, via, dead) = fleet.roles();
    fleet[dead].kill();
    let table = eventually("the table shows a leader and the dead node", || {
        let output = fleet[via].command().args(["cluster", "status"]).output().unwrap();
        let table = String::from_utf8(output.stdout).unwrap();
        table.starts_with("2 of 3 voters reachable, 2 needed\n").then_some(table)
    });
    let row = |place: usize| -> Vec<_> {
        table
            .lines()
            .find(|line| line.contains(&fleet[place].id()))
            .unwrap()
            .split_whitespace()
            .collect()
    };
    let (name, address) = (format!("node-{dead}"), fleet[dead].peer_address());
    assert_eq!(row(dead)[1..], [&name, &address, "voter", "unreachable", "-", "-", "-"]);
    assert_eq!(row(via)[4], "ready");
    assert_eq!(table.matches("leader").count(), 1);
}

/// Interrupts `cluster dev` when dropped, since killing it would orphan its nodes.
struct Dev(Child);

impl Drop for Dev {
    fn drop(&mut self) {
        if self.0.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.0), Signal::INT).unwrap();
            self.0.wait().unwrap();
        }
    }
}

#[test]
fn dev_runs_a_whole_fleet_with_the_given_flags_until_interrupted() {
    let (dir, [admin, peer, probe, door, port]) =
        (TempDir::new().unwrap(), [(); 5].map(|()| free_port()));
    let config = json!({"imposters": [{"protocol": "http", "port": port, "stubs": [stub("dev")]}]});
    fs::write(dir.path().join("mocks.json"), config.to_string()).unwrap();
    let log = dir.path().join("output");
    let mut command = fissure(dir.path());
    command
        .args(["--configfile", "mocks.json", "cluster", "dev", "--nodes", "3", "--shards=1"])
        .args([
            format!("--port={admin}"),
            format!("--front-door={door}"),
            format!("--cluster-bind=127.0.0.1:{peer}"),
            format!("--cluster-probe-bind={probe}"),
        ]);
    let mut dev = Dev(command
        .env("TMPDIR", dir.path())
        .stdout(fs::File::create(&log).unwrap())
        .spawn()
        .unwrap());
    eventually("the fleet is ready", || {
        let output = fs::read_to_string(&log).unwrap();
        assert_eq!(dev.0.try_wait().unwrap(), None, "{output}");
        output.contains("a fleet of 3 is ready").then_some(())
    });
    let doors = [1, 2, 3].map(|number| SocketAddr::from(([127, 0, 0, number], door)));
    for door in doors {
        assert_eq!(Request::get(&format!("/__rift/{port}/")).try_send(door).unwrap().text(), "dev");
    }
    kill_process(Pid::from_child(&dev.0), Signal::INT).unwrap();
    assert!(dev.0.wait().unwrap().success());
    assert!(doors.iter().all(|door| TcpStream::connect(door).is_err()));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2, "the nodes' state is removed");
}
