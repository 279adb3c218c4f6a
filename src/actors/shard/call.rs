//! One request that has to wait for a script, a shell, an upstream or an owner.

use std::borrow::Cow;
use std::rc::Rc;

use super::{Served, Shard};
use crate::model::Request;

#[derive(Clone)]
pub struct Call {
    pub shard: Rc<Shard>,
    /// The imposter as it was when the request arrived, whatever has been written since.
    pub imposter: Rc<Served>,
    /// The position of the stub being tested or answering. Absent on a miss.
    pub stub: Option<usize>,
    pub request: Request<'static>,
}

impl Call {
    pub fn flow_id(&self) -> Cow<'_, str> {
        self.imposter.flow_id(&self.request)
    }

    /// When the stub was last written, in seconds since the Unix epoch.
    pub fn written_at(&self) -> u64 {
        self.imposter.written_at(self.stub)
    }

    /// Names the stub for an error or a log line.
    pub fn place(&self) -> String {
        let port = self.imposter.config.port;
        self.stub.map_or_else(
            || format!("imposter {port}"),
            |stub| format!("imposter {port}, stub {stub}"),
        )
    }
}
