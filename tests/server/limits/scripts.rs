use fissure::limits::*;
use serde_json::json;

use super::{assert_refused, capped, is_full_run};
use crate::support::Request;

#[test]
fn a_script_that_holds_too_much_fails_only_its_request() {
    let (data, depth) = (MAX_SCRIPT_DATA_BYTES + 1, MAX_SCRIPT_RESULT_DEPTH + 1);
    let inject = |body: String| json!({"inject": format!("() => {{ {body} }}")});
    let rhai = |code: String| json!({"_rift": {"script": {"engine": "rhai", "code": code}}});
    let shell = |command: &str| json!({"is": {}, "behaviors": [{"shellTransform": command}]});
    let mut cases = vec![
        (inject(format!("require('crypto').randomBytes({data});")), "at most"),
        (inject("require('fs').readFileSync('/dev/zero');".into()), "at most"),
        (
            inject(format!(
                "let a = 1; for (let i = 0; i < {depth}; i++) a = [a]; return {{ body: a }};"
            )),
            "deep",
        ),
        (rhai(format!("let a = 1; for i in 0..{depth} {{ a = [a]; }} http(200, a)")), "deep"),
        (rhai("fn deeper(n) { deeper(n) + 1 } fn respond(ctx) { deeper(1) }".into()), "overflow"),
        (rhai(format!("let a = []; a.pad({}, 0); http(200)", MAX_RHAI_ITEMS + 1)), "too large"),
        (rhai("let a = \"a\"; loop { a += a; }".into()), "too large"),
        (shell("cat /dev/zero #"), "printed over"),
    ];
    if is_full_run() {
        let bomb = "const zlib = require('zlib'), one = zlib.gzipSync(Buffer.alloc(1 << 20));
            zlib.gunzipSync(Buffer.concat(Array(5000).fill(one)));";
        cases.extend([
            (inject(bomb.into()), "MiB"),
            (inject("for (;;) setTimeout(() => {}, 1e6);".into()), "timers and sockets"),
            (shell("sleep 100 #"), "30"),
        ]);
    }
    let server = capped(&["--shards", "1"]);
    for (response, cause) in cases {
        let patient = json!({"scriptEngine": {"timeoutMs": 50_000}});
        let port = server.imposter(json!({
            "_rift": patient, "strictBehaviors": true, "stubs": [{"responses": [response]}],
        }));
        assert_refused(Request::get("/").send(port), 500, cause);
    }

    let port = server
        .imposter(json!({"strictBehaviors": true, "stubs": [{"responses": [shell("echo {} #")]}]}));
    let large = Request::post("/").body("a".repeat(MAX_SHELL_VARIABLE_BYTES));
    assert_refused(large.send(port), 500, MAX_SHELL_VARIABLE_BYTES);
    Request::get("/").send(port).expect(200);
}
