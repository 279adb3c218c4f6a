//! A conversation has the same replies and messages however it arrives.
#![no_main]

use fissure::codec::smtp::{Conversation, Event};
use fissure_fuzz::{however_split, trickle};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (replies, messages) = however_split(bytes, |step| {
        let (mut replies, mut messages) = (Vec::new(), Vec::new());
        let mut conversation = Conversation::open(true, &mut replies);
        trickle(bytes, step, |input| {
            let (used, event) = conversation.read(input, &mut replies);
            match event {
                Event::Close => return None,
                Event::Message(mail) => messages.push(mail),
                Event::NeedsInput | Event::StartTls => {}
            }
            Some(used)
        });
        (String::from_utf8(replies).expect("replies are text"), messages)
    });
    assert!(replies.lines().all(|line| line[..3].parse::<u16>().is_ok()), "{replies}");
    assert_eq!(replies.matches("message queued").count(), messages.len());
    for mail in messages {
        assert!(!mail.to.is_empty());
        assert_eq!(mail.to_fields([127, 0, 0, 1].into()).all()["envelopeFrom"], mail.from);
    }
});
