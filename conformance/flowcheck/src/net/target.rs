//! The broker that a URL names, and how to log in to it.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::protocol::Protocol;

const SCHEMES: &str =
    "mqtt://, amqp:// (0-9-1) or amqp10://, or with TLS mqtts://, amqps:// or amqp10s://";

/// The most that is shown of a broker's own words.
const QUOTE_CHARS: usize = 160;

/// It has no `Debug`, as it holds a password. `Display` gives the host and the port.
pub struct Target {
    pub protocol: Protocol,
    pub tls: bool,
    /// A name or an address, without brackets.
    pub host: String,
    pub port: u16,
    /// The virtual host, or the start of each MQTT topic.
    pub path: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
}

impl Target {
    /// No error quotes the URL, since a mistyped one can have its password anywhere.
    pub fn parse(url: &str) -> Result<Self> {
        let (scheme, _) = url.trim().split_once("://").unwrap_or_default();
        let (protocol, tls, usual_port) = match scheme.to_ascii_lowercase().as_str() {
            "mqtt" => (Protocol::Mqtt5, false, 1883),
            "mqtts" => (Protocol::Mqtt5, true, 8883),
            "amqp" => (Protocol::Amqp091, false, 5672),
            "amqps" => (Protocol::Amqp091, true, 5671),
            "amqp10" => (Protocol::Amqp10, false, 5672),
            "amqp10s" => (Protocol::Amqp10, true, 5671),
            _ => bail!("the URL must start with {SCHEMES}"),
        };
        let escapes = "in a password write / ? # @ as %2F %3F %23 %40, or set FLOWCHECK_PASSWORD";
        let url = Url::parse(url).map_err(|error| anyhow!("bad URL: {error} ({escapes})"))?;
        ensure!(
            url.query().is_none() && url.fragment().is_none() && !url.path().contains('@'),
            "bad URL: only a path may follow the host ({escapes})"
        );
        let host = match url.host().context("bad URL: it names no host")? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        };
        Ok(Self {
            protocol,
            tls,
            host,
            port: url.port().unwrap_or(usual_port),
            path: path(protocol, url.path().strip_prefix('/').unwrap_or_default())?,
            user: decode(url.username())?,
            password: decode(url.password().unwrap_or_default())?,
        })
    }

    /// The SASL PLAIN response (RFC 4616), if there is a user.
    pub fn plain_login(&self) -> Option<Vec<u8>> {
        let password = self.password.as_deref().unwrap_or_default();
        Some(format!("\0{}\0{password}", self.user.as_ref()?).into_bytes())
    }

    /// The broker's words on one short line, without the password if it repeats that.
    pub fn quote(&self, words: &str) -> String {
        let words = match &self.password {
            Some(password) => words.replace(password, "***"),
            None => words.to_owned(),
        };
        let line = words.split_whitespace().collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(QUOTE_CHARS) {
            Some((end, _)) => format!("{}...", &line[..end]),
            None => line,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

fn path(protocol: Protocol, encoded: &str) -> Result<Option<String>> {
    if protocol == Protocol::Mqtt5 {
        let prefix = decode(encoded.trim_end_matches('/'))?;
        let wild = prefix.as_ref().is_some_and(|p| p.contains(['+', '#']));
        ensure!(
            !wild,
            "bad URL: its path starts each topic, so it may hold no wildcard"
        );
        return Ok(prefix);
    }
    // `amqp://host//` is a common way to write the virtual host `/`.
    ensure!(
        encoded == "/" || !encoded.contains('/'),
        "bad URL: its path is a virtual host, in which / is written %2F (an AMQP 1.0 address goes in --address)"
    );
    decode(encoded)
}

fn decode(encoded: &str) -> Result<Option<String>> {
    let text = percent_decode_str(encoded).decode_utf8().ok();
    let text = text.filter(|text| !text.contains('\0'));
    let text = text.context("bad URL: a %-escape in it is not text")?;
    Ok(Some(text.into_owned()).filter(|text| !text.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scheme_has_its_protocol_and_port() {
        for (url, protocol, tls, shown) in [
            ("mqtt://a", Protocol::Mqtt5, false, "a:1883"),
            ("MQTTS://a/", Protocol::Mqtt5, true, "a:8883"),
            ("amqp://u:p@a", Protocol::Amqp091, false, "a:5672"),
            ("amqps://[::1]", Protocol::Amqp091, true, "[::1]:5671"),
            ("amqp10://a:1", Protocol::Amqp10, false, "a:1"),
            ("amqp10s://a", Protocol::Amqp10, true, "a:5671"),
        ] {
            let target = Target::parse(url).unwrap();
            assert_eq!((target.protocol, target.tls), (protocol, tls), "{url}");
            assert_eq!(target.to_string(), shown);
        }
    }

    #[test]
    fn escapes_are_decoded() {
        let target = Target::parse("amqp://m%C3%A9:p%2F%40@a/%2f").unwrap();
        assert_eq!(target.plain_login().unwrap(), "\0mé\0p/@".as_bytes());
        assert_eq!(target.path.as_deref(), Some("/"));
        let target = Target::parse("mqtt://a/site/7/").unwrap();
        assert_eq!(target.path.as_deref(), Some("site/7"));
    }

    #[test]
    fn a_mistyped_url_is_refused_without_its_password() {
        for url in [
            "me:secret@a",
            "secret://a",
            "amqp://me:secret/x@a",
            "amqp://me:1/secret@a",
            "amqp://me:1?secret@a",
            "amqp://me:1#secret@a",
            "amqp://me:secret@",
            "amqp://me:secret%FF@a",
            "amqp10://me:secret@a/queues/q",
            "mqtt://me:secret@a/+",
            "mqtt://",
        ] {
            let error = Target::parse(url).err().expect(url);
            assert!(!format!("{error:#}").contains("secret"), "{error:#}");
        }
    }

    #[test]
    fn a_quote_is_one_short_line_without_the_password() {
        let target = Target::parse("amqp://me:secret@a").unwrap();
        assert_eq!(target.quote("no\n  secret here"), "no *** here");
        assert_eq!(target.quote(&"é".repeat(161)), "é".repeat(160) + "...");
    }
}
