//! Rules about addresses and sockets.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::OnceLock;

use ipnet::IpNet;

use super::builtin::{BUILT_IN, Group, When};
use super::paths::PathRules;
use super::{Effect, Role, Rule, places, user_rules};
use crate::config::Settings;
use crate::error::Result;
use crate::text;

pub const DNS_PORT: u16 = 53;
const X11_PORT: u16 = 6000;

#[derive(Default)]
pub struct EndpointRules {
    pub addresses: Vec<(Address, Rule)>,
    pub sockets: PathRules,
    /// Sockets in Linux's abstract namespace, written `@name`.
    pub abstracts: Vec<(Vec<u8>, Rule)>,
}

pub struct Address {
    host: Host,
    pub port: Option<u16>,
}

enum Host {
    Any,
    Block(IpNet),
    /// Looked up when a call first needs it, so that a run never waits for a name that it won't use.
    Name(String, OnceLock<Vec<IpAddr>>),
}

/// Every spelling of "this machine, by loopback" is one.
pub fn normal(ip: IpAddr) -> IpAddr {
    match ip.to_canonical() {
        ip if ip.is_unspecified() || ip.is_ipv6() && ip.is_loopback() => Ipv4Addr::LOCALHOST.into(),
        ip => ip,
    }
}

impl Address {
    pub fn parse(text: &str) -> std::result::Result<Self, String> {
        let text = text.trim();
        let port = |digits: &str| match digits.parse() {
            Ok(port @ 1..) => Ok(Some(port)),
            _ => Err(format!("`{digits}` is not a port: ports go from 1 to 65535")),
        };
        if text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Self { host: Host::Any, port: port(text)? });
        }
        match (Host::parse(text), text.rsplit_once(':')) {
            (Some(host), _) => Some(Self { host, port: None }),
            (None, Some((host, digits))) => match Host::parse(host) {
                Some(host) => Some(Self { host, port: port(digits)? }),
                None => None,
            },
            (None, None) => None,
        }
        .ok_or_else(|| format!("`{text}` is not a port, host:port, host, CIDR block or socket path"))
    }

    /// One address that this stands for, with loopback where it names no host.
    pub fn example(&self) -> Option<SocketAddr> {
        let ip = match &self.host {
            Host::Any => Ipv4Addr::LOCALHOST.into(),
            Host::Block(block) => block.addr(),
            Host::Name(name, found) => *look_up(name, found).first()?,
        };
        Some(SocketAddr::new(ip, self.port.unwrap_or(0)))
    }

    /// How specific the match is, if there is one.
    fn matches(&self, to: SocketAddr) -> Option<(u8, bool)> {
        if self.port.is_some_and(|port| port != to.port()) {
            return None;
        }
        let ip = normal(to.ip());
        let bits = match &self.host {
            Host::Any => 0,
            Host::Block(block) if block.contains(&ip) || block.contains(&to.ip()) => {
                128 - (block.max_prefix_len() - block.prefix_len())
            }
            Host::Name(name, found) if look_up(name, found).contains(&ip) => 128,
            _ => return None,
        };
        Some((bits, self.port.is_some()))
    }
}

fn look_up<'a>(name: &str, found: &'a OnceLock<Vec<IpAddr>>) -> &'a [IpAddr] {
    found.get_or_init(|| (name, 0).to_socket_addrs().into_iter().flatten().map(|to| normal(to.ip())).collect())
}

impl Host {
    fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let is_name = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
            && text.bytes().any(|byte| byte.is_ascii_alphabetic());
        if let Ok(ip) = bare.parse() {
            Some(Self::Block(normal(ip).into()))
        } else if let Ok(block) = bare.parse() {
            Some(Self::Block(block))
        } else if matches!(text, "" | "*") {
            Some(Self::Any)
        } else {
            is_name.then(|| Self::Name(text.to_owned(), OnceLock::new()))
        }
    }
}

/// Whether an entry is a socket's path, where `10.0.0.0/8` and `redis://host` are not.
pub fn is_socket_path(entry: &[u8]) -> bool {
    let entry = String::from_utf8_lossy(entry);
    let before_slash = entry.split_once('/').map(|(before, _)| before);
    let has_directory = before_slash.is_some_and(|before| before.parse::<IpAddr>().is_err() && !before.contains(':'));
    (has_directory || entry.ends_with(".sock")) && !entry.starts_with('@')
}

impl EndpointRules {
    pub fn new(settings: &Settings, conditions: &[When]) -> Result<Self> {
        let mut rules = Self::default();
        let built_in = BUILT_IN.connect.iter().filter(|group| group.applies(conditions)).flat_map(Group::rules);
        for rule in built_in.chain(from_environment(settings)) {
            let entry = rule.text.clone();
            if entry.starts_with('/') {
                rules.sockets.add(rule, Path::new(&entry), None);
            } else {
                // A variable that holds no address allows none.
                let _ = rules.add(rule, entry.as_bytes());
            }
        }
        for (rule, expanded) in user_rules(&settings.connect, &settings.project)? {
            let entry = expanded.bytes();
            if is_socket_path(&entry) {
                places::add_user_rule(&mut rules.sockets, rule, expanded, &settings.project)?;
            } else {
                rules.add(rule, &entry)?;
            }
        }
        Ok(rules)
    }

    pub(super) fn add(&mut self, rule: Rule, entry: &[u8]) -> Result<()> {
        match entry.strip_prefix(b"@") {
            Some(name) => self.abstracts.push((name.to_vec(), rule)),
            None => {
                let address = Address::parse(&text::of_bytes(entry)).map_err(|cause| rule.origin.error(cause))?;
                self.addresses.push((address, rule));
            }
        }
        Ok(())
    }

    pub fn for_address(&self, to: SocketAddr) -> Option<&Rule> {
        let matches = self.addresses.iter().filter_map(|(address, rule)| Some((address.matches(to)?, rule)));
        matches.max_by_key(|(specific, rule)| (*specific, rule.rank())).map(|(_, rule)| rule)
    }

    /// For a host that can't be looked up: the rule that has the same name, or no host at all.
    pub fn for_name(&self, asked: &Address) -> Option<&Rule> {
        let specific = |known: &Address| match (&known.host, &asked.host) {
            _ if known.port.is_some() && known.port != asked.port => None,
            (Host::Name(known, _), Host::Name(asked, _)) if known.eq_ignore_ascii_case(asked) => Some(true),
            (Host::Any, _) => Some(false),
            _ => None,
        };
        let matches = self
            .addresses
            .iter()
            .filter_map(|(address, rule)| Some(((specific(address)?, address.port.is_some()), rule)));
        matches.max_by_key(|(specific, rule)| (*specific, rule.rank())).map(|(_, rule)| rule)
    }

    pub fn for_abstract(&self, name: &[u8]) -> Option<&Rule> {
        self.abstracts.iter().filter(|(known, _)| known == name).map(|(_, rule)| rule).max_by_key(|rule| rule.rank())
    }

    pub fn live_sockets(&self) -> impl Iterator<Item = &Path> {
        let live = self.sockets.listed.iter().filter(|(rule, _, glob)| rule.is_live() && glob.is_none());
        live.map(|(_, path, _)| &**path)
    }
}

/// The endpoints in `DISPLAY` and `*_PROXY`. A proxy is a way off the machine, so not when offline.
fn from_environment(settings: &Settings) -> Vec<Rule> {
    let mut rules = Vec::new();
    let mut allow = |entry: String, because| rules.push(Rule::built_in(Effect::Allow, entry, Role::Plain, because));
    for (name, value) in settings.project.environment.iter() {
        let (name, value) = (text::of(name).to_uppercase(), text::of(value));
        if name == "DISPLAY" {
            display_endpoints(&value).into_iter().flatten().for_each(|entry| allow(entry, "is your display"));
        } else if name.ends_with("_PROXY") && !name.ends_with("NO_PROXY") && !settings.offline && !value.is_empty() {
            allow(proxy_endpoint(&value), "is your proxy");
        }
    }
    rules
}

fn display_endpoints(display: &str) -> Option<Vec<String>> {
    let (host, number) = display.rsplit_once(':')?;
    let number: u16 = number.split('.').next()?.parse().ok()?;
    Some(match host {
        "" | "unix" => vec![format!("/tmp/.X11-unix/X{number}"), format!("@/tmp/.X11-unix/X{number}")],
        host if host.starts_with('/') => vec![display.to_owned()],
        host => vec![format!("{host}:{}", X11_PORT.checked_add(number)?)],
    })
}

fn proxy_endpoint(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let host = rest.rsplit('@').next().and_then(|rest| rest.split('/').next()).unwrap_or_default();
    match (host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()), scheme) {
        (true, _) => host.to_owned(),
        (false, "http") => format!("{host}:80"),
        (false, "https") => format!("{host}:443"),
        (false, _) => format!("{host}:1080"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_matches_each_spelling_of_its_endpoint_and_no_other() {
        let cases = [
            ("5432", "192.0.2.1:5432", true),
            ("5432", "192.0.2.1:5433", false),
            ("127.0.0.1:80", "[::1]:80", true),
            ("[::1]:80", "0.0.0.0:80", true),
            ("::ffff:192.0.2.1", "192.0.2.1:9", true),
            ("192.0.2.0/24", "[::ffff:192.0.2.7]:9", true),
            ("192.0.2.0/24:443", "192.0.2.7:9", false),
            ("2001:db8::/32", "[2001:db8::1]:9", true),
        ];
        for (rule, to, expected) in cases {
            let matches = Address::parse(rule).unwrap().matches(to.parse().unwrap());
            assert_eq!(matches.is_some(), expected, "{rule} and {to}");
        }
        for wrong in ["0", "70000", "-1", "host:port", "10.0.0.0/40", "redis://host:1", "1.2.3"] {
            assert!(!is_socket_path(wrong.as_bytes()) && Address::parse(wrong).is_err(), "{wrong}");
        }
    }
}
