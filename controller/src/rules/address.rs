//! The address in a rule: a port, a host or a domain, both, or a CIDR block.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ipnet::IpNet;

use super::host_name::HostName;

/// How narrowly an address matches: by its host, and then by whether it has a port.
pub type Specificity = (HostFit, bool);

/// From the widest to the narrowest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostFit {
    /// It fixes this many bits of the address.
    Block(u8),
    /// Its host has this address too, but the program looked up another name.
    SameAddress,
    /// A wildcard, with a domain of this length.
    Domain(usize),
    Exact,
}

#[derive(Clone)]
pub struct Address {
    host: Host,
    pub port: Option<u16>,
}

#[derive(Clone)]
enum Host {
    Any,
    Block(IpNet),
    Name(Arc<HostName>),
    /// `*.example.com`, kept as `.example.com`.
    Domain(String),
}

/// Gives every spelling of "this machine, by loopback" as 127.0.0.1.
pub fn normal(ip: IpAddr) -> IpAddr {
    match ip.to_canonical() {
        ip if ip.is_unspecified() || ip.is_ipv6() && ip.is_loopback() => Ipv4Addr::LOCALHOST.into(),
        ip => ip,
    }
}

/// A host's name in lower case, and with no dot at its end.
pub fn normal_name(name: &str) -> String {
    name.trim_end_matches('.').to_lowercase()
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
        .ok_or_else(|| match text.contains('*') {
            true => format!("`{text}` is not a wildcard: that is a star, a dot and a domain, as in *.example.com"),
            false => format!("`{text}` is not a port, host:port, host, CIDR block or socket path"),
        })
    }

    /// One address that this stands for, with loopback where it names no host.
    pub fn example(&self) -> Option<SocketAddr> {
        let ip = match &self.host {
            Host::Any => Ipv4Addr::LOCALHOST.into(),
            Host::Block(block) => block.addr(),
            Host::Name(name) => name.first_address()?,
            Host::Domain(_) => return None,
        };
        Some(SocketAddr::new(ip, self.port.unwrap_or(0)))
    }

    /// How specific the match is, if there is one. `names` are those by which the program may have come to the address.
    pub fn matches(&self, to: SocketAddr, names: &[String]) -> Option<Specificity> {
        if !self.covers_port(to.port()) {
            return None;
        }
        let ip = normal(to.ip());
        let by_address = || match &self.host {
            Host::Any => Some(HostFit::Block(0)),
            Host::Block(block) if block.contains(&ip) || block.contains(&to.ip()) => {
                let free_bits = block.max_prefix_len() - block.prefix_len();
                Some(if free_bits == 0 { HostFit::Exact } else { HostFit::Block(128 - free_bits) })
            }
            Host::Name(name) if name.has_address(ip) => {
                Some(if names.is_empty() || ip.is_loopback() { HostFit::Exact } else { HostFit::SameAddress })
            }
            _ => None,
        };
        Some((names.iter().find_map(|name| self.fit_of_name(name)).or_else(by_address)?, self.port.is_some()))
    }

    /// How well this fits a host's name, which is in lower case, whatever its addresses and the port.
    pub fn fit_of_name(&self, name: &str) -> Option<HostFit> {
        match &self.host {
            Host::Name(own) if own.text == name => {
                own.was_used.store(true, Relaxed);
                Some(HostFit::Exact)
            }
            Host::Domain(domain) if name.ends_with(domain) => Some(HostFit::Domain(domain.len())),
            _ => None,
        }
    }

    /// As [`Self::matches`], for a host that has no address.
    pub fn matches_by_name(&self, asked: &Self) -> Option<Specificity> {
        let fit = match &self.host {
            _ if self.port.is_some() && self.port != asked.port => return None,
            Host::Any => HostFit::Block(0),
            _ => self.fit_of_name(&asked.name()?)?,
        };
        Some((fit, self.port.is_some()))
    }

    /// The host's name or wildcard, if it has one.
    pub fn name(&self) -> Option<String> {
        match &self.host {
            Host::Name(name) => Some(name.text.clone()),
            Host::Domain(domain) => Some(format!("*{domain}")),
            Host::Any | Host::Block(_) => None,
        }
    }

    pub fn is_wildcard(&self) -> bool {
        matches!(self.host, Host::Domain(_))
    }

    pub fn covers_port(&self, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
    }

    pub fn host_name(&self) -> Option<&HostName> {
        if let Host::Name(name) = &self.host { Some(name) } else { None }
    }
}

impl Host {
    fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let is_name = |text: &str| {
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
                && text.bytes().any(|byte| byte.is_ascii_alphabetic())
        };
        if let Ok(ip) = bare.parse() {
            Some(Self::Block(normal(ip).into()))
        } else if let Ok(block) = bare.parse() {
            Some(Self::Block(block))
        } else if matches!(text, "" | "*") {
            Some(Self::Any)
        } else if let Some(domain) = text.strip_prefix("*.") {
            is_name(domain).then(|| Self::Domain(format!(".{}", normal_name(domain))))
        } else {
            is_name(text).then(|| Self::Name(HostName::new(&normal_name(text)).into()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::endpoints::is_socket_path;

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
            let matches = Address::parse(rule).unwrap().matches(to.parse().unwrap(), &[]);
            assert_eq!(matches.is_some(), expected, "{rule} and {to}");
        }
        for wrong in
            ["0", "70000", "-1", "host:port", "10.0.0.0/40", "redis://host:1", "1.2.3", "db*.example.com", "*."]
        {
            assert!(!is_socket_path(wrong.as_bytes()) && Address::parse(wrong).is_err(), "{wrong}");
        }
    }
}
