//! `cluster remove-node`.

use std::time::Duration;

use super::failure;
use crate::actors::control::{NodeId, decode_answer, encode_request};
use crate::cli::files;
use crate::cluster::replication::membership::{Answer, Motion, Refusal, Request};
use crate::limits::READMISSION_RETRY;
use crate::model::Problem;
use crate::net::peer::{PeerError, Service, call_as_operator};

pub(super) async fn retire(
    node: NodeId,
    via: &str,
    secret: Option<String>,
    timeout: Duration,
) -> Result<(), Problem> {
    let request =
        encode_request(&Request::ForLeader { motion: Motion::Retire { node }, relayed: false });
    let mut obstacle = format!("{via} did not answer");
    let asking = async {
        loop {
            let answer =
                call_as_operator(via, secret.as_deref(), Service::Membership, &request, timeout)
                    .await;
            if let Err(error @ (PeerError::Unreachable(_) | PeerError::Unidentified(_))) = answer {
                return Err(failure(format!(
                    "{error}; --via takes a live member's --cluster-bind address"
                )));
            }
            match decode_answer(answer) {
                Err(Refusal::NotNow(reason)) => obstacle = reason,
                decided => return decided.map_err(failure),
            }
            tokio::time::sleep(READMISSION_RETRY).await;
        }
    };
    let answer = tokio::time::timeout(timeout, asking).await;
    match answer
        .map_err(|_| failure(format!("node {node} was not removed in time: {obstacle}")))??
    {
        Answer::Changed(roster) => {
            let voters: Vec<_> = roster.voters.iter().map(NodeId::to_string).collect();
            let (index, voters) = (roster.index, voters.join(", "));
            files::print(format_args!(
                "removed node {node}; m_idx is {index} and the voters are {voters}"
            ))
        }
        _ => files::print(format_args!("node {node} is not a member")),
    }
}
