//! Tests of the real binary over real sockets.

mod admin;
mod cli;
mod faults;
mod fleet;
mod flows;
mod matching;
mod observe;
mod proxy;
mod responses;
mod scripts;
mod serving;
mod support;
