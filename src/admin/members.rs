//! Puts a question to this node and to every other member.

use futures_util::future::{join, join_all};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{AdminState, compute, inheritance};
use crate::cluster::replication::NodeId;
use crate::limits::GATHER_TIMEOUT;
use crate::model::Problem;
use crate::net::peer::Service;

pub struct Gathered<T> {
    pub value: T,
    /// Whether a member's part is missing.
    pub partial: bool,
}

pub(super) trait Question: Serialize + DeserializeOwned + Send + 'static {
    const SERVICE: Service;

    /// This node's answer: a `Result<_, Problem>` as JSON.
    fn answer(self, admin: &AdminState)
    -> impl Future<Output = serde_json::Result<Vec<u8>>> + Send;
}

/// Answers the other members' questions of one kind.
pub(super) fn serve<Q: Question>(admin: &AdminState) {
    let Some(peers) = admin.control.peers() else { return };
    let admin = std::sync::Arc::downgrade(admin);
    peers.serve_async(Q::SERVICE, move |_, question| {
        let admin = admin.upgrade();
        async move {
            let question: Q = serde_json::from_slice(&question).ok()?;
            question.answer(&admin?).await.ok()
        }
    });
}

/// Nothing if the member does not answer. One that is known to be down is not waited for.
pub(super) async fn ask<T: DeserializeOwned + Send + 'static, Q: Question>(
    admin: &AdminState,
    member: NodeId,
    question: &Q,
) -> Option<Result<T, Problem>> {
    let peers = admin.control.peers().filter(|peers| peers.is_up(member))?;
    let question = serde_json::to_vec(question).ok()?;
    let answer = peers.call(member, Q::SERVICE, &question, GATHER_TIMEOUT).await.ok()?;
    compute(answer.len(), move || Ok(serde_json::from_slice(&answer).ok())).await.ok()?
}

/// This node's answer, then those of the others that gave one.
pub(super) async fn everyone<T, F: Future<Output = Option<Result<T, Problem>>>>(
    admin: &AdminState,
    own: impl Future<Output = Result<T, Problem>>,
    other: impl FnMut(NodeId) -> F,
) -> Result<Gathered<Vec<T>>, Problem> {
    let notices = inheritance::of(admin).notices_heard;
    let (own, others) = join(own, join_all(other_members(admin).into_iter().map(other))).await;
    let partial =
        others.iter().any(Option::is_none) || notices != inheritance::of(admin).notices_heard;
    let value =
        std::iter::once(own).chain(others.into_iter().flatten()).collect::<Result<_, _>>()?;
    Ok(Gathered { value, partial })
}

pub(super) fn other_members(admin: &AdminState) -> Vec<NodeId> {
    let roster = admin.control.roster();
    roster.members.keys().copied().filter(|member| *member != admin.control.node_id()).collect()
}
