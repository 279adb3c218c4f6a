//! Tests of the real binary over real sockets.

mod admin;
mod cli;
mod faults;
mod fleet;
mod flows;
mod limits;
mod matching;
mod observe;
mod outsiders;
mod proxy;
mod responses;
mod scripts;
mod serving;
mod support;
