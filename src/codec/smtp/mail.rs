//! A mail message as predicates and recordings see it.

use std::net::IpAddr;

use mail_parser::{
    Addr, HeaderName, HeaderValue, Message, MessageParser, MessagePart, MimeHeaders, PartType,
};
use md5::{Digest, Md5};
use serde::Serialize;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::model::Fields;

#[derive(Debug, Default, PartialEq)]
pub struct Mail {
    pub from: String,
    pub to: Vec<String>,
    pub content: Vec<u8>,
}

impl Mail {
    pub fn to_fields(&self, sender: IpAddr) -> Fields {
        // The library gives nothing for an empty message, and its accessors need a first part.
        let empty = || Message { parts: vec![MessagePart::default()], ..Message::default() };
        let message = MessageParser::default().parse(&self.content).unwrap_or_else(empty);
        let sender = sender.to_canonical().to_string();
        let people = |name| people(&message, name);
        let fields = [
            ("requestFrom", json!(sender)),
            ("ip", json!(sender)),
            ("envelopeFrom", json!(self.from)),
            ("envelopeTo", json!(self.to)),
            (
                "from",
                people(HeaderName::From)
                    .into_iter()
                    .next()
                    .unwrap_or_else(|| person(&Addr::new(None, ""))),
            ),
            ("to", people(HeaderName::To).into()),
            ("cc", people(HeaderName::Cc).into()),
            ("bcc", people(HeaderName::Bcc).into()),
            ("subject", json!(message.subject().unwrap_or_default())),
            ("priority", json!(priority(&message))),
            ("references", message_ids(message.references())),
            ("inReplyTo", message_ids(message.in_reply_to())),
            (
                "text",
                joined(message.text_bodies().filter(|part| matches!(part.body, PartType::Text(_)))),
            ),
            (
                "html",
                joined(message.html_bodies().filter(|part| matches!(part.body, PartType::Html(_)))),
            ),
        ];
        let attachments: Vec<_> = message.attachments().map(attachment).collect();
        Fields::new(
            fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
            Some(to_raw_value(&attachments).expect("an attachment has text for keys")),
        )
    }
}

fn people(message: &Message<'_>, name: HeaderName<'static>) -> Vec<Value> {
    let lines = message
        .parts
        .first()
        .into_iter()
        .flat_map(|part| &part.headers)
        .filter(|header| header.name == name);
    lines
        .filter_map(|header| header.value.as_address())
        .flat_map(|list| list.iter())
        .map(person)
        .collect()
}

fn person(address: &Addr<'_>) -> Value {
    json!({"address": address.address().unwrap_or_default(), "name": address.name().unwrap_or_default()})
}

fn priority(message: &Message<'_>) -> &'static str {
    let headers = || message.parts.first().into_iter().flat_map(|part| &part.headers);
    let stated = ["x-priority", "x-msmail-priority", "importance", "priority"]
        .into_iter()
        .find_map(|name| {
            headers().find(|header| header.name().eq_ignore_ascii_case(name))?.value.as_text()
        });
    let stated = stated.unwrap_or_default().trim().to_ascii_lowercase();
    match stated.split([' ', '(']).next() {
        Some("1" | "2" | "high" | "urgent") => "high",
        Some("4" | "5" | "low" | "non-urgent") => "low",
        _ => "normal",
    }
}

fn message_ids(header: &HeaderValue<'_>) -> Value {
    let ids = header.as_text_list().unwrap_or_default();
    match ids {
        [only] => format!("<{only}>").into(),
        _ => ids.iter().map(|id| format!("<{id}>")).collect(),
    }
}

fn joined<'a>(parts: impl Iterator<Item = &'a MessagePart<'a>>) -> Value {
    let texts: Vec<&str> = parts.filter_map(MessagePart::text_contents).collect();
    texts.join("\n").replace("\r\n", "\n").trim().into()
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "attachment", rename_all = "camelCase")]
struct Attachment<'a> {
    content: Buffer<'a>,
    content_type: String,
    content_disposition: &'a str,
    filename: Option<&'a str>,
    checksum: String,
    size: usize,
}

/// Bytes as Node writes them in JSON.
#[derive(Serialize)]
#[serde(tag = "type")]
struct Buffer<'a> {
    data: &'a [u8],
}

fn attachment<'a>(part: &'a MessagePart<'_>) -> Attachment<'a> {
    let data = part.contents();
    Attachment {
        content: Buffer { data },
        content_type: part.content_type().map_or("application/octet-stream".into(), |kind| {
            format!("{}/{}", kind.ctype(), kind.subtype().unwrap_or_default())
        }),
        content_disposition: part.content_disposition().map_or("attachment", |it| it.ctype()),
        filename: part.attachment_name(),
        checksum: format!("{:032x}", u128::from_be_bytes(Md5::digest(data).into())),
        size: data.len(),
    }
}
