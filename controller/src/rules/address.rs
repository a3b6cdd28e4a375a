//! The address in a rule: a port, a host, both, or a CIDR block.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ipnet::IpNet;

use super::host_name::HostName;

/// How narrowly an address matches: the bits of the host that it fixes, and whether it has a port.
pub type Specificity = (u8, bool);

pub struct Address {
    host: Host,
    pub port: Option<u16>,
}

enum Host {
    Any,
    Block(IpNet),
    Name(HostName),
}

/// Gives every spelling of "this machine, by loopback" as 127.0.0.1.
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
            Host::Name(name) => name.first_address()?,
        };
        Some(SocketAddr::new(ip, self.port.unwrap_or(0)))
    }

    /// How specific the match is, if there is one.
    pub fn matches(&self, to: SocketAddr) -> Option<Specificity> {
        if !self.covers_port(to.port()) {
            return None;
        }
        let ip = normal(to.ip());
        let bits = match &self.host {
            Host::Any => 0,
            Host::Block(block) if block.contains(&ip) || block.contains(&to.ip()) => {
                128 - (block.max_prefix_len() - block.prefix_len())
            }
            Host::Name(name) if name.has_address(ip) => 128,
            _ => return None,
        };
        Some((bits, self.port.is_some()))
    }

    /// The same for a host that has no address, which only its own name matches, or an entry with no host.
    pub fn matches_by_name(&self, asked: &Self) -> Option<Specificity> {
        let bits = match (&self.host, &asked.host) {
            _ if self.port.is_some() && self.port != asked.port => return None,
            (Host::Name(own), Host::Name(asked)) if own.text.eq_ignore_ascii_case(&asked.text) => 128,
            (Host::Any, _) => 0,
            _ => return None,
        };
        Some((bits, self.port.is_some()))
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
        let is_name = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
            && text.bytes().any(|byte| byte.is_ascii_alphabetic());
        if let Ok(ip) = bare.parse() {
            Some(Self::Block(normal(ip).into()))
        } else if let Ok(block) = bare.parse() {
            Some(Self::Block(block))
        } else if matches!(text, "" | "*") {
            Some(Self::Any)
        } else {
            is_name.then(|| Self::Name(HostName::new(text)))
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
            let matches = Address::parse(rule).unwrap().matches(to.parse().unwrap());
            assert_eq!(matches.is_some(), expected, "{rule} and {to}");
        }
        for wrong in ["0", "70000", "-1", "host:port", "10.0.0.0/40", "redis://host:1", "1.2.3"] {
            assert!(!is_socket_path(wrong.as_bytes()) && Address::parse(wrong).is_err(), "{wrong}");
        }
    }
}
