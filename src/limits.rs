//! Every bound on a queue, buffer, body, depth or wait, by area.

mod admin;
mod cli;
mod cluster;
mod flows;
mod matching;
mod proxy;
mod responses;
mod scripts;
mod serving;

pub use self::{
    admin::*, cli::*, cluster::*, flows::*, matching::*, proxy::*, responses::*, scripts::*,
    serving::*,
};
