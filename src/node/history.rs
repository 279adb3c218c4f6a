//! Lets imported imposters carry on from where the server that stored them stopped.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::actors::control::Control;
use crate::actors::flows::Flows;
use crate::actors::shard::{Shard, Shards};
use crate::model::Problem;
use crate::model::settings::History;

pub(super) async fn resume(
    histories: Vec<History>,
    control: &Control,
    shards: &Shards,
    flows: &Flows,
) -> Result<(), Problem> {
    let installed = control.view().installed.clone();
    for History { port, turns_taken, requests } in histories {
        let Some(imposter) = installed.catalog.imposters.get(&port) else { continue };
        for (stub, turns) in turns_taken.into_iter().enumerate() {
            for _ in 0..turns {
                flows.next_position(imposter, stub).await?;
            }
        }
        // Whichever shard looks first takes them all, which keeps them in order.
        let requests = Arc::new(Mutex::new(requests));
        let record = move |shard: &Shard| {
            let Some(served) = shard.served(port) else { return };
            for (unix_micros, request) in std::mem::take(&mut *requests.lock()) {
                served.ledger.borrow_mut().journal.record(&request, unix_micros);
            }
        };
        shards.inspect(record).await;
    }
    Ok(())
}
