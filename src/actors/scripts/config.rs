//! The scripts that run outside any request: config templates and `--formatter` modules. Every
//! function here blocks.

use std::path::Path;
use std::rc::{Rc, Weak};

use serde_json::Value;

use super::caller::{Access, Caller, Terms};
use super::worker::{Worker, Workshop};
use crate::limits::{CONFIG_SCRIPT_TIMEOUT, MAX_CONFIG_SCRIPT_HEAP_BYTES};
use crate::model::Problem;
use crate::net::runtime;
use crate::net::upstream::{Outside, Upstreams};
use crate::script::{Failure, Job, Outcome};

/// A rendered config template.
pub struct Rendered {
    pub text: String,
    /// In order: where a piece starts in UTF-16 units, its file and line, and whether it is the
    /// template's own text rather than the value of a tag.
    origins: Vec<(usize, String, usize, bool)>,
}

impl Rendered {
    /// The template file and line that produced this byte of `text`, if it came from a template.
    pub fn origin(&self, offset: usize) -> Option<(&str, usize)> {
        let before: Vec<u16> =
            self.text[..self.text.floor_char_boundary(offset)].encode_utf16().collect();
        let (start, file, line, is_literal) =
            self.origins.iter().rfind(|(start, ..)| *start <= before.len())?;
        let lines_in = before[*start..]
            .iter()
            .filter(|&&unit| *is_literal && unit == u16::from(b'\n'))
            .count();
        Some((file, line + lines_in))
    }
}

/// Renders `template`, the text of the file at `path`, as EJS.
pub fn render_template(path: &Path, template: &str) -> Result<Rendered, Problem> {
    render(&path.to_string_lossy(), template, Access::ReadFiles)
}

/// Renders a template from another machine, which may include no file.
pub fn render_remote_template(name: &str, template: &str) -> Result<Rendered, Problem> {
    render(name, template, Access::Nothing)
}

fn render(name: &str, template: &str, access: Access) -> Result<Rendered, Problem> {
    if !template.contains("<%") {
        return Ok(Rendered { text: template.to_owned(), origins: Vec::new() });
    }
    let (path, text) = (name.to_owned(), template.to_owned());
    let outcome = run_alone(name, access, async move |worker, caller| {
        worker.call(&caller, &Job::Template { path: &path, text: &text }).await
    });
    let rendered = outcome.map_err(|failure| match failure.thrown {
        // The renderer's own errors name the file and line.
        Some(located) => Problem::bad_data(located),
        None => problem(name, &failure),
    })?;
    let (text, origins) = serde_json::from_value(rendered)
        .map_err(|error| Problem::bad_data(format!("{name}: {error}")))?;
    Ok(Rendered { text, origins })
}

/// Calls `function` (`load` or `save`) of the CommonJS module at `module`, and awaits its result.
pub fn call_formatter(
    module: &Path,
    function: &str,
    arguments: &[Value],
) -> Result<Value, Problem> {
    let name = format!("formatter {}", module.display());
    let (module, function, arguments) =
        (module.to_string_lossy().into_owned(), function.to_owned(), arguments.to_vec());
    let outcome = run_alone(&name, Access::Everything, async move |worker, caller| {
        worker
            .call(
                &caller,
                &Job::Formatter { module: &module, function: &function, arguments: &arguments },
            )
            .await
    });
    outcome.map_err(|failure| problem(&name, &failure))
}

fn problem(name: &str, failure: &Failure) -> Problem {
    Problem::bad_data(if failure.late {
        format!(
            "{name}: not finished after {} s; look for an endless loop",
            CONFIG_SCRIPT_TIMEOUT.as_secs()
        )
    } else {
        format!("{name}: {}", failure.text)
    })
}

/// Gives `work` an engine on a thread of its own, since the caller's may belong to another runtime.
fn run_alone(
    label: &str,
    access: Access,
    work: impl AsyncFnOnce(Rc<Worker>, Rc<Caller>) -> Outcome + Send + 'static,
) -> Outcome {
    let (label, limit) = (label.to_owned(), CONFIG_SCRIPT_TIMEOUT);
    let thread = std::thread::Builder::new().name("config-script".to_owned()).spawn(move || {
        runtime::block_on(async move {
            let outside = Outside::new(Default::default(), Default::default(), None);
            let workshop = Rc::new(Workshop {
                stacks: Default::default(),
                library: Rc::default(),
                heap_limit_bytes: MAX_CONFIG_SCRIPT_HEAP_BYTES,
                blocking: None,
                upstreams: Rc::new(Upstreams::new(outside.into())),
            });
            let terms = Terms { label, limit, is_patient: false, access, imposter: Weak::new() };
            work(Worker::new(&workshop), Rc::new(Caller::new(Rc::new(terms)))).await
        })
    });
    let failed = |error| Failure::new(format!("cannot run a script engine: {error}"));
    let joined = thread.map_err(failed)?.join();
    joined.map_err(|_| Failure::new("the script engine stopped"))?.map_err(failed)?
}
