//! Scripts' calls to other servers.

use std::io;

use futures_util::future::LocalBoxFuture;

use super::handles::Events;
use crate::script::{Event, HttpCall};

pub struct Outbound;

impl Outbound {
    pub fn http(&self, _call: HttpCall, events: Events) -> LocalBoxFuture<'static, ()> {
        refuse(events)
    }

    pub fn tcp(&self, _host: String, _port: u16, _writes: flume::Receiver<Vec<u8>>, events: Events) -> LocalBoxFuture<'static, ()> {
        refuse(events)
    }
}

fn refuse(events: Events) -> LocalBoxFuture<'static, ()> {
    Box::pin(async move { events.send(Event::Failed(io::Error::other("outbound calls are not built yet"))).await })
}
