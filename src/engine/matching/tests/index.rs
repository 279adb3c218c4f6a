use rand::SeedableRng;
use serde_json::{Value, json};

use super::generate::Generator;
use super::*;
use crate::engine::matching::StubIndex;

fn index(stubs: &[Predicates]) -> StubIndex {
    StubIndex::build(&stubs.iter().collect::<Vec<_>>())
}

fn candidates(stubs: &[Value], request: &Request<'_>) -> Vec<usize> {
    let stubs: Vec<_> = stubs.iter().map(|stub| compile(stub.as_array().unwrap())).collect();
    index(&stubs).candidates(&Probe::new(request)).collect()
}

#[test]
fn the_index_and_a_plain_scan_find_the_same_stubs_in_the_same_order() {
    let (mut matched, mut offered, mut scanned) = (0, 0, 0);
    for seed in 0..40 {
        let mut generator = Generator(SeedableRng::seed_from_u64(seed));
        let written = generator.some(4..150, Generator::predicates);
        let stubs: Vec<_> = written.iter().map(|stub| compile(stub)).collect();
        let index = index(&stubs);
        for sample in generator.some(30..31, Generator::request) {
            let request = request(sample.method, &sample.target, &sample.headers, &sample.body);
            let (probe, fresh) = (Probe::new(&request), Probe::new(&request));
            let by_scan: Vec<_> =
                (0..stubs.len()).filter(|&stub| matches(&stubs[stub], &fresh)).collect();
            let by_index = index.candidates(&probe).inspect(|_| offered += 1);
            let by_index: Vec<_> = by_index.filter(|&stub| matches(&stubs[stub], &probe)).collect();
            let lost = by_scan
                .iter()
                .find(|stub| !by_index.contains(stub))
                .map(|&stub| json!(written[stub]).to_string());
            assert_eq!(by_index, by_scan, "seed {seed}: {lost:?} on {}", json!(request.to_json()));
            (matched, scanned) = (matched + by_scan.len(), scanned + stubs.len());
        }
    }
    assert!(matched > 2_000 && offered < scanned / 2, "{matched} of {offered} of {scanned}");
}

#[test]
fn each_kind_of_predicate_is_narrowed_to_its_stub() {
    let body = r#"{"order": {"id": "Id-77."}}"#;
    let request =
        request("GET", "/v2/Id-77./9?id=Id-77.", "X-Id: Id-77.\r\nX-Xml: <a>Id-77.</a>\r\n", body);
    for template in [
        json!([{"equals": {"method": "GET", "path": "/v2/id-#./9"}}]),
        json!([{"startsWith": {"path": "/v2/id-#."}}]),
        json!([{"endsWith": {"path": "-#./9"}}]),
        json!([{"contains": {"body": "id-#."}}]),
        json!([{"matches": {"path": r"^/v\d/id-#\./\d+$"}}]),
        json!([{"matches": {"path": r"(id|key)-#\.|other-#\."}}]),
        json!([{"deepEquals": {"query": {"id": "id-#."}}}]),
        json!([{"equals": {"headers": {"x-id": "id-#."}}}]),
        json!([{"equals": {"body": {"order": {"id": "id-#."}}}}]),
        json!([{"equals": {"path": "/id-#./9"}, "except": r"^/v\d"}]),
        json!([{"equals": {"body": "id-#."}, "jsonpath": {"selector": "$..id"}}]),
        json!([{"equals": {"headers": {"x-xml": "id-#."}}, "xpath": {"selector": "/a"}}]),
        json!([{"not": {"equals": {"path": "/"}}}, {"or": [{"equals": {"path": "/#"}}, {"equals": {"query": {"id": "id-#."}}}]}]),
    ] {
        let numbered = |number: usize| template.to_string().replace('#', &number.to_string());
        let stubs: Vec<_> =
            (0..100).map(|number| serde_json::from_str(&numbered(number)).unwrap()).collect();
        assert_eq!(candidates(&stubs, &request), [77], "{template}");
    }
}

#[test]
fn stubs_that_share_a_path_are_narrowed_again() {
    let stub = |number: usize| json!([{"equals": {"path": format!("/{}", number / 20), "query": {"id": number % 20}}}]);
    let stubs: Vec<_> = (0..400).map(stub).collect();
    assert_eq!(candidates(&stubs, &request("GET", "/3?id=7", "", "")), [67]);
}

#[test]
fn a_script_that_would_run_is_never_skipped() {
    let (pure, counting) =
        (json!({"inject": "() => true"}), json!({"inject": "config => config.state.n++"}));
    let path = |number: u32| json!({"equals": {"path": format!("/{number}")}});
    let stubs = [
        json!([path(0), pure]),
        json!([pure, path(1)]),
        json!([{"or": [counting, path(2)]}]),
        json!([path(3)]),
        json!([path(4)]),
    ];
    assert_eq!(candidates(&stubs, &request("GET", "/4", "", "")), [1, 2, 4]);
}

#[test]
fn a_body_past_a_limit_reaches_the_stubs_that_report_it() {
    let stubs: Vec<_> = (0..5).map(|id| json!([{"equals": {"body": {"id": id}}}])).collect();
    assert_eq!(
        candidates(&stubs, &posting(&format!("{{\"id\":{}", "[".repeat(999)))),
        [0, 1, 2, 3, 4]
    );
}
