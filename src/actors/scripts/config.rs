//! The scripts that run outside any request: config templates and `--formatter` modules. Every
//! function here blocks.

use std::path::Path;

use serde_json::Value;

use crate::model::Problem;

/// A rendered config template.
pub struct Rendered {
    pub text: String,
}

impl Rendered {
    /// The template file and line that produced this byte of `text`, if it came from a template.
    pub fn origin(&self, _offset: usize) -> Option<(&str, usize)> {
        None
    }
}

/// Renders `template`, the text of the file at `path`, as EJS.
pub fn render_template(path: &Path, template: &str) -> Result<Rendered, Problem> {
    if !template.contains("<%") {
        return Ok(Rendered { text: template.to_owned() });
    }
    Err(Problem::bad_data(format!("{}: EJS templates are not built yet", path.display())))
}

/// Calls `function` (`load` or `save`) of the CommonJS module at `module`, and awaits its result.
pub fn call_formatter(
    module: &Path,
    function: &str,
    _arguments: &[Value],
) -> Result<Value, Problem> {
    Err(Problem::bad_data(format!(
        "{}: `{function}` of a formatter is not built yet",
        module.display()
    )))
}
