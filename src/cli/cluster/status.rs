//! `cluster status`.

use comfy_table::{Table, presets};
use serde_json::Value;

use crate::cli::client::AdminClient;
use crate::cli::files::{self, cell};
use crate::model::Problem;

pub(super) fn show(admin: &AdminClient) -> Result<(), Problem> {
    files::print(render(&admin.get("/_fleet/members")?))
}

fn render(fleet: &Value) -> String {
    let mut members: Vec<&Value> = fleet["members"].as_array().into_iter().flatten().collect();
    members.sort_by_key(|member| member["address"].as_str());
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["ID", "NAME", "ADDRESS", "ROLE", "STATE", "APPLIED", "PARKED", "PORTS"]);
    let mut notes = Vec::new();
    for member in &members {
        let id = cell(&member["node_id"]);
        let role = match (member["node_id"] == fleet["current_leader"], member["is_voter"] == true)
        {
            (true, _) => "leader",
            (false, true) => "voter",
            (false, false) => "learner",
        };
        let state = member["state"].as_str().unwrap_or("unreachable");
        let ports = member["bound_ports"].as_array().map(Vec::len);
        table.add_row([
            id.clone(),
            cell(&member["name"]),
            cell(&member["address"]),
            role.to_owned(),
            state.to_owned(),
            cell(&member["last_applied"]),
            cell(&member["parked_intents"]),
            cell(&ports.into()),
        ]);
        for (port, reason) in member["bind_failures"].as_object().into_iter().flatten() {
            notes.push(format!("Node {id} could not bind port {port}: {}", cell(reason)));
        }
    }
    let voters: Vec<_> = members.iter().filter(|member| member["is_voter"] == true).collect();
    let reachable = voters.iter().filter(|member| member["reachable"] == true).count();
    let name =
        fleet["fleet_name"].as_str().map_or(String::new(), |_| cell(&fleet["fleet_name"]) + ": ");
    let leadership = if fleet["current_leader"].is_null() { "; no leader" } else { "" };
    let majority = voters.len() / 2 + 1;
    let summary = format!(
        "{name}{reachable} of {} voters reachable, {majority} needed{leadership}",
        voters.len()
    );
    [summary, table.trim_fmt()].into_iter().chain(notes).collect::<Vec<_>>().join("\n")
}
