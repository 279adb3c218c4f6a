//! `save`, `replay` and `healthcheck`: the commands that talk to a running server.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::client::{AdminClient, Trust};
use super::files::StagedFile;
use super::formatter::Formatter;
use crate::model::{Problem, ProblemKind, Settings};

fn export(admin: &AdminClient, remove_proxies: bool) -> Result<Value, Problem> {
    let config =
        admin.get(&format!("/imposters?replayable=true&removeProxies={remove_proxies}"))?;
    if !config["imposters"].is_array() {
        return Err(Problem::bad_data(
            "the server listed no `imposters`; is --port its admin port?",
        ));
    }
    Ok(config)
}

pub(super) fn save(
    admin: &AdminClient,
    savefile: &Path,
    remove_proxies: bool,
    formatter: Option<Formatter>,
) -> Result<(), Problem> {
    let mut config = export(admin, remove_proxies)?;
    match admin.get("/front-door/routes") {
        Ok(table) if table["routes"].as_array().is_some_and(|routes| !routes.is_empty()) => {
            config["routes"] = serde_json::json!({"routes": table["routes"]});
        }
        // Mountebank and Rift have no such resource.
        Err(problem) if problem.kind != ProblemKind::NotFound => return Err(problem),
        _ => {}
    }
    if let Some(formatter) = formatter {
        return formatter.save(savefile, config);
    }
    // Loading renders EJS tags, and a recorded body must not become one. These characters occur
    // only inside strings, where the escapes mean the same.
    let text = format!("{config:#}\n").replace("<%", r"\u003c%").replace("%>", r"%\u003e");
    StagedFile::write(savefile, &text)?.publish()
}

pub(super) fn replay(admin: &AdminClient) -> Result<(), Problem> {
    admin.send("PUT", "/imposters", Some(&export(admin, true)?)).map(drop)
}

pub(super) fn healthcheck(
    settings: &Settings,
    url: Option<&str>,
    timeout: Duration,
) -> Result<(), Problem> {
    let Some(url) = url else {
        return AdminClient::new(settings, timeout).get("/health").map(drop);
    };
    let cause = match Trust::of(settings).agent(url, timeout).get(url).call() {
        Ok(response) if response.status().is_success() => return Ok(()),
        Ok(response) => format!("it answered {}", response.status()),
        Err(error) => error.to_string(),
    };
    Err(Problem::new(ProblemKind::Unavailable, format!("{url} is not healthy: {cause}")))
}
