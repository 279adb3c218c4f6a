//! The guarantees, each as a function from a history to its violations.

mod flows;
mod proxy;
mod tests;
mod writes;

use std::collections::BTreeMap;

use super::history::History;

pub fn all(history: &History) -> Vec<String> {
    let checks = [
        flows::are_linearizable,
        writes::happen_once,
        writes::keep_their_order,
        writes::are_read_back,
        writes::are_settled_once_parked,
        proxy::calls_upstream_once,
        proxy::replays_its_recording,
        nodes_converge,
        |history: &History| history.surprises.clone(),
    ];
    checks.iter().flat_map(|check| check(history)).collect()
}

fn nodes_converge(history: &History) -> Vec<String> {
    let differing = history.ending.configs.windows(2).filter(|pair| pair[0].1 != pair[1].1);
    differing
        .map(|pair| format!("places {} and {} ended with different configs", pair[0].0, pair[1].0))
        .collect()
}

fn grouped<T, K: Ord>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups
}
