use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::json;

use crate::support::{Request, Server, fissure};

/// Runs `work` on a thread that, like a container by default, is denied io_uring. Processes that
/// it starts inherit the filter.
fn without_io_uring(work: impl FnOnce() + Send) {
    let calls = [libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register];
    let rules = calls.into_iter().map(|call| (call, Vec::new())).collect();
    let denied = SeccompAction::Errno(libc::EPERM as u32);
    let machine = std::env::consts::ARCH.try_into().unwrap();
    let filter: BpfProgram = SeccompFilter::new(rules, SeccompAction::Allow, denied, machine)
        .unwrap()
        .try_into()
        .unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            seccompiler::apply_filter(&filter).unwrap();
            work();
        });
    });
}

fn assert_serves_on(server: &Server, runtime: &str) {
    let port = server.responding(json!([{"is": {"body": "served"}, "behaviors": [{"wait": 0.5}]}]));
    assert_eq!(Request::get("/").send(port).text(), "served");
    assert_eq!(server.get("/config").json()["options"]["runtime"], runtime);
    assert!(server.output().contains(&format!("on the {runtime} runtime")));
}

#[test]
fn it_serves_where_io_uring_is_denied() {
    without_io_uring(|| assert_serves_on(&Server::start(&[]), "portable"));
}

#[test]
fn glommio_is_used_wherever_it_can_run() {
    let expected =
        if fissure::net::runtime::glommio_obstacle().is_none() { "glommio" } else { "portable" };
    assert_serves_on(&Server::start(&[]), expected);
    assert_serves_on(&Server::start(&["--runtime", "portable"]), "portable");
}

#[test]
fn asking_for_glommio_where_it_is_denied_fails_with_the_remedy() {
    without_io_uring(|| {
        let dir = tempfile::tempdir().unwrap();
        let ended =
            fissure(dir.path()).args(["--port", "0", "--runtime", "glommio"]).output().unwrap();
        assert!(!ended.status.success());
        assert!(String::from_utf8_lossy(&ended.stderr).contains("--runtime portable"));
    });
}
