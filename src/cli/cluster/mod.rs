//! The `--cluster*` flags and the `cluster` commands.

mod dev;
mod flags;
mod retire;
mod status;

use std::time::Duration;

pub use self::flags::ClusterFlags;
use super::args::{Invocation, values};
use super::client::AdminClient;
use crate::limits::MAX_VOTERS;
use crate::model::{Problem, ProblemKind};

#[derive(Clone, clap::Subcommand)]
pub enum ClusterCommand {
    /// Show every member as a table, through a node's admin API
    Status,
    /// Retire a member that is gone for good; needs the cluster secret
    RemoveNode {
        /// Its id, as `cluster status` shows it
        id: u64,
        /// The peer port of any live member
        #[arg(long, value_name = "HOST:PORT", value_parser = flags::peer_address)]
        via: String,
        /// Give up after this long
        #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = values::seconds)]
        timeout: Duration,
    },
    /// Run a fleet on 127.0.0.1, 127.0.0.2 and so on until Ctrl-C; other flags go to every node
    Dev {
        /// How many nodes
        #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=MAX_VOTERS as i64))]
        nodes: u8,
    },
}

impl ClusterCommand {
    pub fn run(&self, admin: &AdminClient, invocation: &Invocation) -> Result<(), Problem> {
        match self {
            Self::Status => status::show(admin),
            Self::RemoveNode { id, via, timeout } => {
                block_on(retire::retire(*id, via, invocation.cluster.secret()?, *timeout))
            }
            Self::Dev { nodes } => block_on(dev::run(*nodes, invocation)),
        }
    }
}

fn block_on(command: impl Future<Output = Result<(), Problem>>) -> Result<(), Problem> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(failure)?.block_on(command)
}

fn failure(reason: impl ToString) -> Problem {
    Problem::new(ProblemKind::Internal, reason.to_string())
}
