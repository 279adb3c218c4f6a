//! `check`: everything that loading would refuse or warn about, with no port opened.

mod latent;

use std::sync::Arc;

use serde_json::Value;

use super::args::Invocation;
use super::files;
use super::sources::{self, Loaded, Source};
use crate::admin::Validator;
use crate::engine::Compiler;
use crate::model::config::protocol_of;
use crate::model::schema::Vocabulary;
use crate::model::settings::{ConfigDocument, Part};
use crate::model::{Problem, Settings, route};

#[derive(Default)]
struct Report {
    lines: Vec<String>,
    errors: usize,
    warnings: usize,
}

impl Report {
    fn error(&mut self, finding: impl std::fmt::Display) {
        self.errors += 1;
        self.lines.push(format!("error: {finding}"));
    }

    fn warning(&mut self, finding: impl std::fmt::Display) {
        self.warnings += 1;
        self.lines.push(format!("warning: {finding}"));
    }
}

pub fn check(
    invocation: &Invocation,
    settings: Settings,
    names: &[String],
    is_strict: bool,
) -> Result<(), Problem> {
    let mut report = Report::default();
    let settings = Arc::new(settings);
    let compiler = Compiler::new(settings.clone());
    let checker = Checker { vocabulary: Vocabulary::default(), compiler, settings };
    let configured = Source::configured(invocation, &checker.settings)?;
    if names.is_empty() {
        if configured.is_empty() {
            return Err(Problem::bad_data("name a file, as in `fissure check mocks.json`"));
        }
        // These would be served together, so they must also agree with each other.
        checker.check_together(&configured, &mut report);
    }
    for name in names {
        let source = match invocation.flags.config.formatter() {
            Some(_) => Source::config_file(name.as_ref(), invocation),
            None => Source::listed(name, invocation, &checker.settings)?,
        };
        checker.check_together(&[source], &mut report);
    }

    let Report { mut lines, errors, warnings } = report;
    let summary = format!("{}, {}", counted(errors, "error"), counted(warnings, "warning"));
    let has_failed = errors > 0 || (is_strict && warnings > 0);
    lines.extend((!has_failed).then(|| format!("ok: {summary}")));
    files::print(lines.join("\n"))?;
    if has_failed { Err(Problem::bad_data(format!("found {summary}"))) } else { Ok(()) }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

struct Checker {
    vocabulary: Vocabulary,
    compiler: Compiler,
    settings: Arc<Settings>,
}

impl Checker {
    fn check_together(&self, sources: &[Source], report: &mut Report) {
        let mut documents = Vec::new();
        for source in sources {
            match source.read() {
                Err(problem) => report.error(problem),
                Ok(Loaded { document, warnings }) => {
                    warnings.into_iter().for_each(|warning| report.warning(warning));
                    (0..document.imposters.len())
                        .for_each(|at| self.check_imposter(&document, at, report));
                    check_routes(&document, report);
                    documents.push(document);
                }
            }
        }
        sources::conflicts(&documents).into_iter().for_each(|problem| report.error(problem));
    }

    fn check_imposter(&self, document: &ConfigDocument, index: usize, report: &mut Report) {
        let locate = |problem| document.locate(Part::Imposter(index), problem);
        let mut warnings = self.vocabulary.unknown_keys(&document.imposters[index]);
        let validator = Validator::new(&self.settings, &self.compiler);
        match validator.document_imposter(document, index) {
            Ok(imposter) => {
                warnings.extend(validator.warnings(&imposter).iter().filter_map(doubt));
                let protocol = protocol_of(&imposter.fields);
                warnings.extend(latent::faults(&document.imposters[index], protocol));
            }
            Err(problem) => report.error(problem),
        }
        warnings.into_iter().for_each(|warning| report.warning(locate(warning)));
    }
}

/// An entry of `_rift.warnings`, placed at its stub. A catch-all is a mistake only when stubs follow
/// it, and that has a warning of its own.
fn doubt(warning: &Value) -> Option<Problem> {
    let message = warning["message"].as_str().filter(|_| warning["warningType"] != "catch_all")?;
    let problem = Problem::bad_data(message);
    Some(match warning["stubIndex"].as_u64() {
        Some(index) => problem.within(format_args!("stubs[{index}]")),
        None => problem,
    })
}

fn check_routes(document: &ConfigDocument, report: &mut Report) {
    let locate = |problem| document.locate(Part::Routes, problem);
    match document.routes.as_ref().map(route::parse_routes) {
        None => {}
        Some(Err(problem)) => report.error(locate(problem)),
        Some(Ok(routes)) => {
            for (index, route) in routes.iter().enumerate() {
                for warning in &route.warnings {
                    let found = Problem::bad_data(warning).within(format_args!("routes[{index}]"));
                    report.warning(locate(found));
                }
            }
        }
    }
}
