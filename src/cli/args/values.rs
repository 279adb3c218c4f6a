//! The values that flags take.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use ipnet::IpNet;

use crate::model::settings::RuntimeKind;
use crate::model::size::parse_size;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DialectName {
    #[value(alias = "mb")]
    Mountebank,
    Rift,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RuntimeChoice {
    Named(RuntimeKind),
    /// Rift's name for what shards do anyway, with their number.
    PerCore(Option<NonZeroUsize>),
    /// Rift's default, which has no counterpart here.
    WorkStealing,
}

pub fn runtime(text: &str) -> Result<RuntimeChoice, &'static str> {
    Ok(match text.to_ascii_lowercase().as_str() {
        "glommio" => RuntimeChoice::Named(RuntimeKind::Glommio),
        "portable" => RuntimeChoice::Named(RuntimeKind::Portable),
        "work-stealing" => RuntimeChoice::WorkStealing,
        "per-core" => RuntimeChoice::PerCore(None),
        other => {
            let count = other.strip_prefix("per-core=").and_then(|count| count.parse().ok());
            RuntimeChoice::PerCore(Some(count.ok_or("write glommio, portable or per-core=N")?))
        }
    })
}

/// A name or an address, without the brackets of an IPv6 one.
pub fn host(text: &str) -> Result<String, &'static str> {
    let bare = text.trim().trim_start_matches('[').trim_end_matches(']');
    let is_name = !bare.is_empty() && !bare.contains([':', '/', ' ']);
    if is_name || bare.parse::<IpAddr>().is_ok() {
        return Ok(bare.to_owned());
    }
    Err("write a host name or an IP address, with no scheme or port")
}

pub fn listener(text: &str) -> Result<(Option<String>, u16), &'static str> {
    const FORMS: &str = "write PORT or HOST:PORT, such as 8080, 127.0.0.1:8080 or [::1]:8080";
    let (name, port) = text.trim().rsplit_once(':').unwrap_or(("", text.trim()));
    if name.contains(':') && !name.starts_with('[') {
        return Err(FORMS);
    }
    let name = (!name.is_empty()).then(|| host(name)).transpose().map_err(|_| FORMS)?;
    Ok((name, port.parse().map_err(|_| FORMS)?))
}

#[derive(Clone, Debug, PartialEq)]
pub struct AllowList {
    pub written: Vec<String>,
    pub networks: Vec<IpNet>,
}

pub fn allow_list(text: &str) -> Result<AllowList, String> {
    let entries = text.split(['|', ',']).map(str::trim).filter(|entry| !entry.is_empty());
    let mut list = AllowList { written: entries.map(str::to_owned).collect(), networks: vec![] };
    for entry in &list.written {
        let spelled = match entry.as_str() {
            "*" => &["0.0.0.0/0", "::/0"][..],
            "localhost" => &["127.0.0.1"],
            other => &[other],
        };
        for text in spelled {
            let single = text.parse::<IpAddr>().map(|address| address.to_canonical().into());
            list.networks.push(single.or_else(|_| text.parse()).map_err(|_| {
                format!("`{entry}` is not an IP address or a range such as 10.0.0.0/8")
            })?);
        }
    }
    Ok(list)
}

pub fn byte_size(text: &str) -> Result<usize, &'static str> {
    let bytes = parse_size(text).and_then(|bytes| usize::try_from(bytes).ok());
    bytes.filter(|bytes| *bytes > 0).ok_or("write a size above 0, such as 65536 or 64MiB")
}

pub fn byte_size_or_zero(text: &str) -> Result<usize, &'static str> {
    if text.trim() == "0" { Ok(0) } else { byte_size(text) }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    // The upper bound keeps every deadline computed from it within what a clock can hold.
    let seconds = text.trim().parse().ok().filter(|count| (0.001..=1e9).contains(count));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("write a number of seconds above 0, such as 30 or 0.5")
}

pub fn level(text: &str) -> Result<tracing::Level, &'static str> {
    text.trim().parse().map_err(|_| "write error, warn, info, debug or trace")
}

#[derive(Clone, Debug, PartialEq)]
pub enum LogFormat {
    Json,
    /// Text in which `%level`, `%message` and `%timestamp` are replaced.
    Template(String),
}

impl LogFormat {
    pub fn text() -> Self {
        Self::Template("%level: %message".to_owned())
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Json => "json",
            Self::Template(template) => template,
        }
    }
}

impl FromStr for LogFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "json" => Ok(Self::Json),
            "text" | "simple" => Ok(Self::text()),
            _ if text.contains('%') => Ok(Self::Template(text.to_owned())),
            _ => Err("write text, json, or a template of %level, %message and %timestamp"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_is_a_port_with_or_without_a_host() {
        assert_eq!(listener("8080"), Ok((None, 8080)));
        assert_eq!(listener(":8080"), Ok((None, 8080)));
        assert_eq!(listener("localhost:0"), Ok((Some("localhost".into()), 0)));
        assert_eq!(listener("[::1]:80"), Ok((Some("::1".into()), 80)));
        for bad in ["", "::1", "localhost", "http://a:80", "a:70000"] {
            assert!(listener(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn an_allow_list_takes_both_separators_and_mapped_addresses() {
        let list = allow_list("::ffff:10.0.0.1| 192.168.0.0/16,").unwrap();
        let expected: [IpNet; 2] = ["10.0.0.1/32", "192.168.0.0/16"].map(|n| n.parse().unwrap());
        assert_eq!(list.networks, expected);
        assert!(allow_list("10.0.0.*").unwrap_err().contains("`10.0.0.*`"));
    }

    #[test]
    fn sizes_take_decimal_and_binary_units() {
        assert_eq!(byte_size("1024"), Ok(1024));
        assert_eq!(byte_size("2 MiB"), Ok(2 << 20));
        assert_eq!(byte_size("3kB"), Ok(3000));
        assert_eq!(byte_size("1.5kB"), Ok(1500));
        for bad in ["0", "1 bit", "MiB", "-1", "99999999999999GiB"] {
            assert!(byte_size(bad).is_err(), "{bad}");
        }
    }
}
