//! The server's side of an SMTP conversation (RFC 5321), which accepts any mail and any login.

mod mail;

pub use self::mail::Mail;
use crate::limits::{MAX_MAIL_BYTES, MAX_MAIL_RECIPIENTS, MAX_SMTP_LINE_BYTES};

#[derive(Debug, PartialEq)]
pub enum Event {
    NeedsInput,
    /// Its acceptance is already among the replies, which must wait until it has been recorded.
    Message(Mail),
    StartTls,
    Close,
}

#[derive(Debug, PartialEq)]
enum Expecting {
    Command,
    /// This many more lines of a login.
    Credentials(u8),
    Content {
        at_line_start: bool,
        too_large: bool,
    },
}

#[derive(Debug)]
pub struct Conversation {
    expecting: Expecting,
    offers_tls: bool,
    mail: Option<Mail>,
}

impl Conversation {
    pub fn open(offers_tls: bool, replies: &mut Vec<u8>) -> Self {
        reply(replies, "220 fissure ESMTP");
        Self { expecting: Expecting::Command, offers_tls, mail: None }
    }

    pub fn bytes_held(&self) -> usize {
        self.mail.as_ref().map_or(0, |mail| mail.content.len())
    }

    /// Reads up to the next event, and returns how much of `input` that took.
    pub fn read(&mut self, input: &[u8], replies: &mut Vec<u8>) -> (usize, Event) {
        let mut used = 0;
        loop {
            let rest = &input[used..];
            let window = &rest[..rest.len().min(MAX_SMTP_LINE_BYTES)];
            let line = match memchr::memchr(b'\n', window) {
                Some(end) => &window[..=end],
                None if window.len() < MAX_SMTP_LINE_BYTES => return (used, Event::NeedsInput),
                None if matches!(self.expecting, Expecting::Content { .. }) => window,
                None => {
                    reply(replies, "500 Line too long");
                    return (used, Event::Close);
                }
            };
            used += line.len();
            if let Some(event) = self.take_line(line, replies) {
                return (used, event);
            }
        }
    }

    fn take_line(&mut self, line: &[u8], replies: &mut Vec<u8>) -> Option<Event> {
        match self.expecting {
            Expecting::Command => {
                return self.command(String::from_utf8_lossy(line).trim(), replies);
            }
            Expecting::Credentials(lines) => reply(replies, self.ask_credentials(lines - 1)),
            Expecting::Content { at_line_start: true, too_large }
                if matches!(line, b".\r\n" | b".\n") =>
            {
                self.expecting = Expecting::Command;
                let mail = self.mail.take().filter(|_| !too_large);
                reply(
                    replies,
                    if too_large {
                        "552 Message exceeds the advertised size"
                    } else {
                        "250 OK: message queued"
                    },
                );
                return mail.map(Event::Message);
            }
            Expecting::Content { at_line_start, too_large } => {
                let content = &mut self.mail.as_mut()?.content;
                let too_large = too_large || content.len() + line.len() > MAX_MAIL_BYTES;
                if !too_large {
                    content.extend_from_slice(
                        line.strip_prefix(b".").filter(|_| at_line_start).unwrap_or(line),
                    );
                }
                self.expecting =
                    Expecting::Content { at_line_start: line.ends_with(b"\n"), too_large };
            }
        }
        None
    }

    fn command(&mut self, line: &str, replies: &mut Vec<u8>) -> Option<Event> {
        let (verb, argument) = line.split_once(' ').unwrap_or((line, ""));
        let mut event = None;
        let text = match (verb.to_ascii_uppercase().as_str(), &mut self.mail) {
            ("EHLO", mail) => {
                *mail = None;
                reply(replies, "250-fissure\r\n250-PIPELINING\r\n250-8BITMIME\r\n250-SMTPUTF8");
                reply(replies, &format!("250-SIZE {MAX_MAIL_BYTES}"));
                if self.offers_tls {
                    "250-STARTTLS\r\n250 AUTH PLAIN LOGIN"
                } else {
                    "250 AUTH PLAIN LOGIN"
                }
            }
            ("HELO" | "RSET", mail) => {
                *mail = None;
                "250 OK"
            }
            ("MAIL", Some(_)) => "503 A message is under way; send RSET first",
            ("MAIL", mail) => {
                *mail = address(argument, "FROM").map(|from| Mail { from, ..Mail::default() });
                if mail.is_some() { "250 Accepted" } else { "501 Write MAIL FROM:<address>" }
            }
            ("RCPT", Some(mail)) if mail.to.len() == MAX_MAIL_RECIPIENTS => {
                "452 Too many recipients"
            }
            ("RCPT", Some(mail)) => match address(argument, "TO").filter(|to| !to.is_empty()) {
                Some(to) => {
                    mail.to.push(to);
                    "250 Accepted"
                }
                None => "501 Write RCPT TO:<address>",
            },
            ("DATA", Some(mail)) if !mail.to.is_empty() => {
                self.expecting = Expecting::Content { at_line_start: true, too_large: false };
                "354 End data with <CR><LF>.<CR><LF>"
            }
            ("RCPT" | "DATA", _) => "503 Send MAIL, then RCPT, then DATA",
            ("AUTH", _) => {
                let (mechanism, first_answer) = argument.split_once(' ').unwrap_or((argument, ""));
                let given = u8::from(!first_answer.is_empty());
                match mechanism.to_ascii_uppercase().as_str() {
                    "PLAIN" if given == 0 => {
                        self.expecting = Expecting::Credentials(1);
                        "334 "
                    }
                    "PLAIN" => self.ask_credentials(0),
                    "LOGIN" => self.ask_credentials(2 - given),
                    _ => "504 Use AUTH PLAIN or AUTH LOGIN",
                }
            }
            ("STARTTLS", mail) if self.offers_tls => {
                (*mail, self.offers_tls, event) = (None, false, Some(Event::StartTls));
                "220 Ready to start TLS"
            }
            ("NOOP", _) => "250 OK",
            ("VRFY", _) => "252 Any address is accepted",
            ("QUIT", _) => {
                event = Some(Event::Close);
                "221 Bye"
            }
            _ => "500 Command not recognized",
        };
        reply(replies, text);
        event
    }

    fn ask_credentials(&mut self, lines: u8) -> &'static str {
        self.expecting =
            if lines == 0 { Expecting::Command } else { Expecting::Credentials(lines) };
        match lines {
            0 => "235 Authentication successful",
            1 => "334 UGFzc3dvcmQ6",
            _ => "334 VXNlcm5hbWU6",
        }
    }
}

fn reply(replies: &mut Vec<u8>, text: &str) {
    replies.extend_from_slice(text.as_bytes());
    replies.extend_from_slice(b"\r\n");
}

/// The address in `FROM:<address> parameters`.
fn address(argument: &str, keyword: &str) -> Option<String> {
    let (_, path) =
        argument.split_once(':').filter(|(word, _)| word.trim().eq_ignore_ascii_case(keyword))?;
    let address = match path.trim().strip_prefix('<') {
        Some(bracketed) => bracketed.split_once('>')?.0,
        None => path.split_whitespace().next()?,
    };
    Some(address.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reply codes and the events, when `bytes` arrive `step` at a time.
    fn converse(bytes: &[u8], step: usize) -> (String, Vec<Event>) {
        let (mut input, mut replies, mut events) = (Vec::new(), Vec::new(), Vec::new());
        let mut conversation = Conversation::open(false, &mut replies);
        'connection: for piece in bytes.chunks(step) {
            input.extend_from_slice(piece);
            loop {
                let (used, event) = conversation.read(&input, &mut replies);
                input.drain(..used);
                match event {
                    Event::NeedsInput => break,
                    Event::Close => break 'connection,
                    event => events.push(event),
                }
            }
        }
        let replies = String::from_utf8(replies).unwrap();
        let last_lines = replies.lines().filter(|line| line.as_bytes()[3] == b' ');
        (last_lines.map(|line| &line[..4]).collect(), events)
    }

    #[test]
    fn a_pipelined_message_reads_the_same_however_it_is_cut() {
        let bytes =
            b"ehlo me\r\nAUTH LOGIN\r\ndQ==\r\ncA==\r\nDATA\r\nMAIL FROM:<a@x.test> SIZE=9\r\n\
            rcpt to: <b@x.test>\r\nRCPT TO:<>\r\nDATA\r\nSubject: s\r\n\r\n..dot\r\n.\r\nQUIT\r\n";
        for step in 1..=bytes.len() {
            let (codes, events) = converse(bytes, step);
            assert_eq!(codes, "220 250 334 334 235 503 250 250 501 354 250 221 ");
            let content = b"Subject: s\r\n\r\n.dot\r\n".to_vec();
            assert_eq!(
                events,
                [Event::Message(Mail {
                    from: "a@x.test".into(),
                    to: vec!["b@x.test".into()],
                    content
                })]
            );
        }
    }

    #[test]
    fn an_endless_command_ends_the_conversation() {
        assert_eq!(converse(&vec![b'x'; 2 * MAX_SMTP_LINE_BYTES], 1_000).0, "220 500 ");
    }
}
