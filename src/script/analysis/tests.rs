use proptest::prelude::*;

use super::*;

fn reach(hook: Hook, source: &str) -> (bool, bool) {
    let needs = Needs::of(hook, source);
    (needs.state, needs.global)
}

#[test]
fn scripts_that_touch_nothing_shared_stay_on_their_shard() {
    for source in [
        "function (config) { return { body: config.request.path }; }",
        "config => ({ body: { state: 'CA', note: 'global config' } }) // uses no config.state",
        "function (request, state, logger, callback) { callback({ body: request.path }); }",
        "async ({ request, logger }) => { logger.info(request.path); return {}; }",
        "function (c) { const { request } = c; var a = 1, b = a / 2; return { body: `${b}/${request.path}` }; }",
        "function (c) { return { body: require('crypto').randomUUID().replace(/['-]/g, '') }; }",
        "(function (c) { try { return JSON.parse(c.request.body).map(x => x); } catch (e) { return { body: e.message }; } })",
    ] {
        assert_eq!(reach(Hook::Response, source), (false, false), "{source}");
    }
}

#[test]
fn every_way_to_the_state_is_seen() {
    for source in [
        "c => { c.state.n = 1; }",
        "c => { c?.state; }",
        "c => { c['sta' + 'te'].n = 1; }",
        "c => { const d = c; }",
        "c => { const { state } = c; }",
        "c => { const { ...rest } = c; }",
        "c => { const { request } = c, e = { c }; }",
        "c => c.valueOf().state",
        "c => `${c.state.n}`",
        "c => { if (1) /'/.test(c.state.n); /'/.test(''); }",
        "c => { const half = (1) / c.state.n / 2; }",
        "({ state }) => 1",
        "({ ['state']: s }) => 1",
        "(...all) => 1",
        "(a, b) => b.n",
        "(a, { n }) => n",
        "(a, b, c, d, e) => e.n",
        "(a, b = a.state) => 1",
        "function () { return arguments[0]; }",
        "function () { return imposterState.n; }",
        "function () { return config.state.n; }",
        "(function () { return c => c.state; })()",
    ] {
        assert_eq!(reach(Hook::Response, source), (true, false), "{source}");
    }
}

#[test]
fn every_way_to_what_imposters_share_is_seen() {
    for source in [
        "() => global.n",
        "() => globalThis.n",
        "() => typeof setByAnotherScript",
        "() => require('./mine.js').next()",
        "() => require('f' + 's')",
        "() => Function('return this')()",
        "() => { process.env.N = 1; }",
        "() => { Math.calls++; }",
        "() => require('fs').writeFileSync('n', '1')",
    ] {
        assert_eq!(reach(Hook::Response, source), (false, true), "{source}");
    }
    assert_eq!(reach(Hook::Response, r"c => \u0063.state"), (true, true));
}

#[test]
fn only_the_members_that_a_script_names_are_needed() {
    let needs =
        Needs::of(Hook::Decorate, "(c, r) => { r.headers = { a: c.request.query.a + c.path }; }");
    assert_eq!(needs.request, Members::Only(vec!["query".into()]));
    assert_eq!(needs.response, Members::Only(vec!["headers".into()]));
    assert_eq!(needs.config, Members::Only(vec!["request".into(), "path".into()]));

    let needs = Needs::of(Hook::Decorate, "c => ({ body: c.request.hasOwnProperty('form') })");
    assert_eq!((needs.request, needs.response), (Members::All, Members::All));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(5), ..Default::default() })]

    #[test]
    fn any_text_can_be_read(source in r#"(function|const|=>|c|é|respond|require|[(){}\[\]`'"/\\.,;=$ ]){0,24}"#) {
        let needs = Needs::of(Hook::Wait, &source);
        prop_assert!(!needs.state);
        if let Some(statement) = RiftShape::of(&source).last_statement {
            prop_assert!(source.get(statement).is_some());
        }
    }
}
