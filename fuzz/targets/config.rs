//! A JSON or YAML config loads, or fails with its file named. What is stored of it loads again
//! unchanged.
#![no_main]

use std::sync::{Arc, LazyLock};

use fissure::admin::Validator;
use fissure::cli::sources::{Content, Text, load};
use fissure::engine::Compiler;
use fissure::engine::routes::RouteTable;
use fissure::model::config::NewImposter;
use fissure::model::schema::Vocabulary;
use fissure::model::settings::{ConfigDocument, SourceKind};
use fissure::model::{Problem, Settings, route};
use serde_json::Value;

const NAME: &str = "mocks.json";

static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(Vocabulary::default);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(text) = str::from_utf8(input) else { return };
    let Some(document) = read(text).map_err(check_place).ok() else { return };
    if let Some(Ok(routes)) = document.routes.as_ref().map(route::parse_routes) {
        assert_eq!(RouteTable::compile(&routes).routes().len(), routes.len());
    }
    for (index, written) in document.imposters.iter().enumerate() {
        VOCABULARY.unknown_keys(written);
        let Ok(stored) = validate(&document, index).map_err(check_place) else { continue };
        let exported = export(&stored);
        let again = read(&format!("[{exported}]")).and_then(|document| validate(&document, 0));
        assert_eq!(export(&again.expect("an export loads")), exported);
    }
});

/// With no directory, as from a URL, so that it names no file.
fn read(text: &str) -> Result<ConfigDocument, Problem> {
    let text = Text::new(NAME.into(), Content::Plain(text.into()));
    Ok(load(text.parse()?, text, SourceKind::Listed, None)?.document)
}

fn validate(document: &ConfigDocument, index: usize) -> Result<NewImposter, Problem> {
    let settings = Arc::new(Settings { allow_injection: true, ..Settings::default() });
    let compiler = Compiler::new(settings.clone());
    let validator = Validator::new(&settings, &compiler);
    let imposter = validator.document_imposter(document, index)?;
    validator.warnings(&imposter);
    Ok(imposter)
}

fn export(imposter: &NewImposter) -> Value {
    let mut exported = Value::clone(&imposter.fields);
    let stubs = imposter.stubs.iter().map(|stub| serde_json::from_str::<Value>(&stub.json));
    exported["stubs"] = stubs.collect::<Result<_, _>>().expect("stubs are stored as JSON");
    exported
}

fn check_place(problem: Problem) {
    assert!(problem.to_string().starts_with(NAME), "{problem}");
}
