//! Frames read the same however they arrive and by either reader, and are written back as they
//! came. A body that decodes as a message can be passed on.
#![no_main]

use std::io::{self, ErrorKind};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use fissure::cluster::flows::{Question, Reply, Step};
use fissure::cluster::replication::{Command, wire};
use fissure::net::peer::frame::{read_all, read_one, write_one};
use tokio::io::{AsyncRead, ReadBuf};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (frames, _) = fissure_fuzz::however_split(bytes, |step| {
        let mut frames = Vec::new();
        let reading =
            read_all(Trickle { bytes, step }, |it| frames.push((it.call, it.tag, it.body)));
        let end = at_once(reading).expect_err("a link ends in an error").kind();
        assert!(matches!(end, ErrorKind::UnexpectedEof | ErrorKind::InvalidData));
        (frames, end)
    });
    let mut rest = bytes;
    for (call, tag, body) in frames {
        let frame = at_once(read_one(&mut rest, body.len())).expect("the same frame");
        assert_eq!((frame.call, frame.tag, &frame.body), (call, tag, &body));
        let mut written = Vec::new();
        at_once(write_one(&mut written, tag, &body)).expect("memory takes it");
        let frame = at_once(read_one(&mut &written[..], body.len())).expect("what was written");
        assert_eq!((frame.tag, frame.body), (tag, body));
    }

    macro_rules! pass_on {
        ($($message:ty),*) => {$(
            if let Ok(message) = wire::decode::<$message>(bytes) {
                let again = wire::decode::<$message>(&wire::encode(&message)).expect("our own");
                assert_eq!(wire::encode(&again).len(), wire::encode(&message).len());
            }
        )*};
    }
    pass_on!(Question, Reply, Vec<Step>, Command);
});

struct Trickle<'a> {
    bytes: &'a [u8],
    step: usize,
}

impl AsyncRead for Trickle<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (now, later) =
            self.bytes.split_at(self.step.min(self.bytes.len()).min(buffer.remaining()));
        buffer.put_slice(now);
        self.bytes = later;
        Poll::Ready(Ok(()))
    }
}

fn at_once<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("nothing here waits"),
    }
}
