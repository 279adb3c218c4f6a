use serde_json::json;

use super::{assert_fails, inject};
use crate::support::{Request, Server};

#[test]
fn the_built_in_modules_behave_as_in_node() {
    let server = Server::with_files(
        &["--allowInjection"],
        &[("checks.cjs", include_str!("node_checks.cjs"))],
    );
    let source = "async () => ({ body: await require('./checks.cjs')() })";
    let imposter = json!({
        "_rift": { "scriptEngine": { "timeoutMs": 50_000 } },
        "stubs": [{ "responses": [{ "inject": source }] }],
    });
    assert_eq!(Request::get("/").send(server.imposter(imposter)).expect(200).json(), json!([]));
}

#[test]
fn require_finds_files_and_packages_of_every_layout() {
    let server = Server::with_files(
        &["--allowInjection"],
        &[
            (
                "lib/index.js",
                "#!/usr/bin/env node\nexports.early = 1; exports.all = [require('./cycle'), require('../data')];",
            ),
            ("lib/cycle.js", "module.exports = require('.').early;"),
            ("lib/broken.js", "\nnull.x;"),
            ("data.json", "\u{feff}{\"a\": 2}\r\n"),
            ("node_modules/old/package.json", r#"{"main": "src"}"#),
            ("node_modules/old/src/index.js", "module.exports = require('@scope/new/parts/x');"),
            (
                "node_modules/@scope/new/package.json",
                r#"{"exports": {"./parts/*": {"import": "./no.js", "require": "./dist/*.js"}}}"#,
            ),
            ("node_modules/@scope/new/dist/x.js", "module.exports = 3;"),
            ("node_modules/esm/package.json", r#"{"type": "module", "exports": "./main.js"}"#),
            (
                "node_modules/esm/main.js",
                "import { sep } from 'node:path'; import old from 'old'; export const both = sep + old;",
            ),
        ],
    );
    let source = "async () => ({ body: [require('./lib').all, require('old'), require('esm').both, (await import('esm')).both] })";
    assert_eq!(
        inject(&server, source, &Request::get("/")).json(),
        json!([[1, { "a": 2 }], 3, "/3", "/3"])
    );
    let broken = inject(&server, "() => require('./lib/broken')", &Request::get("/"));
    assert_fails(broken, 500, &["line 1", "lib/broken.js:2"]);
}
