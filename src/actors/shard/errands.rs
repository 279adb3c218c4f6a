//! Requests that the admin API has a shard test or serve.

use std::pin::pin;
use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::{Either, select};
use rand::SeedableRng;
use serde_json::Value;
use tokio::sync::oneshot;

use super::dispatch::dispatch;
use super::{Call, Command, Shard, Shards, report};
use crate::actors::scripts;
use crate::cluster::config::no_such_imposter;
use crate::engine::response::Draws;
use crate::model::{Problem, Reply, Request};
use crate::net::door::Pending;
use crate::net::runtime;
use crate::script::Script;

impl Shards {
    /// Runs an `inject` predicate as the imposter on `port` would.
    pub async fn test_script(
        &self,
        port: u16,
        script: Script,
        request: Request<'static>,
    ) -> Result<bool, Problem> {
        self.errand(port, request, async move |call| scripts::test(&call, &script).await).await
    }

    /// Why each stub would or would not match.
    pub async fn explain(&self, port: u16, request: Request<'static>) -> Result<Value, Problem> {
        self.errand(port, request, async |mut call| report::explain(&mut call).await).await
    }

    pub async fn serve(&self, port: u16, request: Request<'static>) -> Result<Reply, Problem> {
        let serve = async |Call { shard, imposter, request, .. }| {
            let mut draws = Draws::seed_from_u64(rand::random());
            Ok(
                match Pending::or_sent(|send| dispatch(&shard, imposter, request, &mut draws, send))
                {
                    Either::Left(answer) => answer.reply,
                    Either::Right(pending) => pending.answer.await.reply,
                },
            )
        };
        self.errand(port, request, serve).await
    }

    /// Runs `work` in a task of its own, so that it does not hold up the shard's mailbox, for as
    /// long as the caller waits.
    async fn errand<T: Send + 'static>(
        &self,
        port: u16,
        request: Request<'static>,
        work: impl AsyncFnOnce(Call) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let (mut reply, replied) = oneshot::channel();
        let command = move |shard: Rc<Shard>| {
            runtime::spawn(async move {
                let Some(imposter) = shard.served(port) else { return };
                let work = pin!(work(Call { shard, imposter, stub: None, request }));
                let Either::Left((result, _)) = select(work, pin!(reply.closed())).await else {
                    return;
                };
                let _ = reply.send(result);
            });
            std::future::ready(()).boxed_local()
        };
        let _ = self.0.mailboxes[0].send_async(Command::Run(Box::new(command))).await;
        replied.await.unwrap_or_else(|_| Err(no_such_imposter()))
    }
}
