//! Verdicts on connections to IP addresses.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};

use testfence_policy::call::{Address, SocketUse, canonical_ip};

use super::databases::LiveBecause;
use super::{Judge, Judgement, Verdict};
use crate::model::{Caller, Finding, Fix, Kind, Permission, Target, Unguarded};
use crate::os::{self, Endpoint, Listener, Pid};
use crate::rules::address::normal;
use crate::rules::builtin::BUILT_IN;
use crate::rules::endpoints::{AddressMatch, DNS_PORT};
use crate::rules::{Effect, Role, Rule};

pub fn already_listening(endpoint: impl Into<String>) -> Rule {
    Rule::built_in(Effect::Live, endpoint, Role::Plain, "was already listening when the run began")
}

pub fn offline() -> Rule {
    Rule::built_in(Effect::Live, "offline", Role::Plain, "makes every address off this machine live")
}

pub fn connect_leak(target: Target, rule: &Rule) -> Verdict {
    let permission = Permission::new(Kind::Connect, target.to_string());
    rule.finding(Kind::Connect, target, Fix::new(OWN_SERVER, Some(permission))).into()
}

pub const OWN_SERVER: &str = "start a server of the test's own";

/// Where a connection goes.
pub struct Destination {
    pub address: SocketAddr,
    /// The names by which the program may have come to that address, the likeliest first.
    pub names: Vec<String>,
}

impl Destination {
    pub fn host(&self) -> Option<&str> {
        self.names.first().map(String::as_str)
    }

    /// Advice goes by the host's name, which holds when its addresses change.
    fn leak(&self, rule: &Rule) -> Finding {
        let by_name = self.host().map(|host| format!("{host}:{}", self.address.port()));
        let permission = Permission::new(Kind::Connect, by_name.unwrap_or(self.address.to_string()));
        self.finding(rule, Fix::new(OWN_SERVER, Some(permission)))
    }

    pub fn finding(&self, rule: &Rule, fix: Fix) -> Finding {
        Finding { host: self.host().map(Into::into), ..rule.finding(Kind::Connect, Target::Address(self.address), fix) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Stream,
    Datagram,
}

/// The leak of asking a name server about `name`, if that is known. Allowing the server would allow every name.
fn lookup_leak(server: &Destination, rule: &Rule, name: Option<String>) -> Finding {
    let permission = match name.clone() {
        Some(name) => Permission::new(Kind::Connect, name),
        None => Permission { lead: "allow the host that it needs", ..Permission::new(Kind::Connect, "HOST") },
    };
    Finding { action: "lookup", host: name, ..server.finding(rule, Fix::new(OWN_SERVER, Some(permission))) }
}

/// Whether an address is this machine's, which shows in that it can be bound.
pub fn is_local(ip: IpAddr) -> io::Result<bool> {
    if ip.is_loopback() || ip.is_unspecified() {
        return Ok(true);
    }
    if ip.is_multicast() || ip == IpAddr::V4(Ipv4Addr::BROADCAST) || !can_bind(ip)? {
        return Ok(false);
    }
    // A kernel setting can let any address be bound, even one that is reserved for documentation.
    let reserved: IpAddr =
        if ip.is_ipv4() { [203, 0, 113, 254].into() } else { [0x2001, 0xdb8, 0, 0, 0, 0, 0, 0xfffe_u16].into() };
    Ok(!can_bind(reserved)? || os::own_addresses()?.contains(&ip))
}

fn can_bind(ip: IpAddr) -> io::Result<bool> {
    match UdpSocket::bind((ip, 0)) {
        Ok(_) => Ok(true),
        // The second means that no port is free.
        Err(error) if os::is_shortage(&error) || error.kind() == io::ErrorKind::AddrInUse => Err(error),
        Err(_) => Ok(false),
    }
}

pub fn answers_at(listener: &Listener, to: SocketAddr) -> bool {
    let Endpoint::Tcp(bound) = listener.endpoint else { return false };
    bound.port() == to.port() && (bound.ip().to_canonical().is_unspecified() || normal(bound.ip()) == normal(to.ip()))
}

impl Judge {
    pub(super) fn socket(&self, caller: &Caller, using: SocketUse, socket: i32, address: Address) -> Judgement {
        match address {
            Address::Ip(ip, port) => {
                let to = self.destination(caller, SocketAddr::new(canonical_ip(ip), port))?;
                let looking_up = || self.lookups.under_way(caller);
                match using {
                    SocketUse::Bind => self.bind(&to),
                    _ if os::is_datagram(caller.tid, socket)? => {
                        self.connect(caller, &to, Transport::Datagram, looking_up())
                    }
                    SocketUse::Connect => self.connect_stream(caller, &to),
                    // A send that also connects, as with TCP Fast Open, can't be led to a gate.
                    SocketUse::Send => self.connect(caller, &to, Transport::Stream, looking_up()),
                }
            }
            _ if using == SocketUse::Bind => Ok(Verdict::Allowed),
            Address::Path(path) => self.socket_path(caller, using, path),
            Address::Abstract(name) => self.abstract_socket(caller, name),
        }
    }

    /// Only the user's rules count here. A port that is taken refuses the bind by itself, and a test may
    /// start its own Redis.
    fn bind(&self, to: &Destination) -> Judgement {
        let AddressMatch { rule, doubt } = self.policy.endpoints().for_address(to.address, &to.names);
        match (rule, doubt) {
            _ if to.address.port() == 0 => Ok(Verdict::Allowed),
            (Some(rule), _) if rule.is_live() && rule.origin.is_user() => {
                Ok(Finding { action: "bind", ..to.leak(rule) }.into())
            }
            (_, Some(doubt)) if !doubt.is_outage => Err(io::Error::other(doubt.cause)),
            _ => Ok(Verdict::Allowed),
        }
    }

    pub(super) fn connect_stream(&self, caller: &Caller, to: &Destination) -> Judgement {
        let verdict = self.connect(caller, to, Transport::Stream, self.lookups.under_way(caller))?;
        if matches!(verdict, Verdict::Allowed) {
            self.check_database_hosts(to)?;
        }
        self.unless_gated(verdict, || {
            let has_rule = self.policy.endpoints().for_address(to.address, &to.names).rule.is_some();
            let live_because = LiveBecause::new(has_rule || !is_local(to.address.ip())?);
            Ok(self.server_at_address(to, None)?.map(|server| (server, live_because)))
        })
    }

    /// `looking_up` is the name that the caller wants to know, in case this is a connection to a name server.
    pub(super) fn connect(
        &self,
        caller: &Caller,
        to: &Destination,
        transport: Transport,
        looking_up: Option<String>,
    ) -> Judgement {
        let AddressMatch { rule, doubt } = self.policy.endpoints().for_address(to.address, &to.names);
        let verdict = self.connect_under(rule, caller, to, transport, looking_up)?;
        let Some(doubt) = doubt else { return Ok(verdict) };
        // An outage of the name server must not stop a suite that keeps to this machine, nor the tests' own look-ups.
        let is_spared = doubt.is_outage && (to.address.port() == DNS_PORT || is_local(to.address.ip())?);
        if is_spared || matches!(verdict, Verdict::Leak(_)) { Ok(verdict) } else { Err(io::Error::other(doubt.cause)) }
    }

    fn connect_under(
        &self,
        rule: Option<&Rule>,
        caller: &Caller,
        to: &Destination,
        transport: Transport,
        looking_up: Option<String>,
    ) -> Judgement {
        let (address, is_datagram) = (to.address, transport == Transport::Datagram);
        match rule {
            Some(rule) if !rule.is_live() => return Ok(Verdict::Allowed),
            // libc connects a UDP socket to each address that it has looked up, only to sort them.
            Some(rule) if rule.role == Role::Redis && (is_datagram || self.is_own_redis(caller, address)?) => {}
            Some(rule) => return Ok(to.leak(rule).into()),
            None => {}
        }
        let is_local = is_local(address.ip())?;
        if self.policy.settings().offline {
            if address.port() == DNS_PORT && os::name_servers()?.contains(&address.ip()) {
                let is_allowed = self.may_look_up(looking_up.as_deref());
                return Ok(if is_allowed { Verdict::Allowed } else { lookup_leak(to, &offline(), looking_up).into() });
            }
            // libc sorts the addresses of an allowed name before the shim can tell whose they are.
            let only_sorts = is_datagram && looking_up.is_some_and(|name| self.may_look_up(Some(&name)));
            if !is_local && !only_sorts {
                return Ok(to.leak(&offline()).into());
            }
        }
        if !is_local || is_datagram {
            return Ok(Verdict::Allowed);
        }
        for listener in self.policy.listeners().iter().filter(|listener| answers_at(listener, address)) {
            // It may have gone since the run began, and a test's own server may have its port now.
            if os::tcp_listeners(caller.tid)?.contains(listener) {
                let rule = already_listening(format!("port {}", address.port()));
                return Ok(self.build_daemon(caller, listener)?.unwrap_or_else(|| to.leak(&rule).into()));
            }
        }
        Ok(Verdict::Allowed)
    }

    fn is_own_redis(&self, caller: &Caller, to: SocketAddr) -> io::Result<bool> {
        if !is_local(to.ip())? {
            return Ok(false);
        }
        if let Some(listener) = os::tcp_listeners(caller.tid)?.iter().find(|listener| answers_at(listener, to)) {
            return self.owner_of(listener)?.map_or(Ok(false), |pid| self.members.has(pid));
        }
        // A test that has just started its server keeps trying to connect until that is up.
        for pid in self.members.all()? {
            if os::argv(pid)?
                .first()
                .is_some_and(|name| name.contains("redis-server") || name.contains("valkey-server"))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn owner_of(&self, listener: &Listener) -> io::Result<Option<Pid>> {
        let known = self.socket_owners.lock().unwrap().get(&listener.id).copied();
        match known {
            // A server that forks into the background hands its socket to another process.
            Some(Some(pid)) if os::process(pid)?.is_none() => {}
            Some(owner) => return Ok(owner),
            None => {}
        }
        let owner = os::owner_of_socket(listener.id)?.or_else(|| self.find_outside.as_ref()?(listener.id));
        self.socket_owners.lock().unwrap().insert(listener.id, owner);
        Ok(owner)
    }

    /// The verdict on connecting to a listener from before the run, if it is a build daemon's.
    pub(super) fn build_daemon(&self, caller: &Caller, listener: &Listener) -> io::Result<Option<Verdict>> {
        let Some(owner) = self.owner_of(listener)? else { return Ok(None) };
        let Some(daemon) = BUILT_IN.daemon(&os::argv(owner)?) else { return Ok(None) };
        let only_stops_it = match &daemon.stopped_by {
            Some(argument) => os::argv(caller.pid())?.contains(argument),
            None => false,
        };
        if only_stops_it || !daemon.runs_tests {
            return Ok(Some(Verdict::Allowed));
        }
        let why =
            "it is a build daemon from before the run, so the tests that it runs are outside the guard; stop it first";
        Ok(Some(Verdict::Unguarded(Unguarded::new(&daemon.word, why))))
    }
}
