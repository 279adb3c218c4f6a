//! What happened to imposters between two states of the configuration.

use crate::cluster::config::ConfigState;

/// Each action with its port. Deleting several imposters so that none is left has no port.
pub(super) fn changes(
    before: &ConfigState,
    after: &ConfigState,
) -> Vec<(&'static str, Option<u16>)> {
    if after.imposters.is_empty() && before.imposters.len() > 1 {
        return vec![("allDeleted", None)];
    }
    let gone = before.imposters.keys().filter(|port| !after.imposters.contains_key(port));
    let mut changes: Vec<_> = gone.map(|&port| ("deleted", Some(port))).collect();
    for (&port, now) in &after.imposters {
        let actions = match before.imposters.get(&port) {
            None => [Some("created"), None],
            Some(was) if was.created != now.created => [Some("replaced"), None],
            Some(was) if was.revision == now.revision => continue,
            Some(was) => [
                (was.stubs != now.stubs).then_some("stubsChanged"),
                (was.enabled != now.enabled).then_some("enabledChanged"),
            ],
        };
        changes.extend(actions.into_iter().flatten().map(|action| (action, Some(port))));
    }
    changes
}
