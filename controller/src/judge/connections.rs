//! Verdicts on connections.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use rustix::fs::FileType;
use testfence_policy::call::{Address, At, SocketUse, canonical_ip};

use super::resolve::Reached;
use super::{Judge, Verdict};
use crate::model::{Caller, Kind, Target, Unguarded};
use crate::os::{self, Endpoint, Listener, Pid};
use crate::rules::builtin::BUILT_IN;
use crate::rules::endpoints::{DNS_PORT, normal};
use crate::rules::{Effect, Role, Rule};
use crate::text;

fn already_listening(endpoint: impl Into<String>) -> Rule {
    Rule::built_in(Effect::Live, endpoint, Role::Plain, "was already listening when the run began")
}

pub fn offline() -> Rule {
    Rule::built_in(Effect::Live, "offline", Role::Plain, "makes every address off this machine live")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Stream,
    Datagram,
}

/// Only this machine's own addresses can be bound, unless a setting allows any.
fn is_local(ip: IpAddr) -> bool {
    let can_bind = |ip: IpAddr| UdpSocket::bind((ip, 0)).is_ok();
    let for_documentation: IpAddr =
        if ip.is_ipv4() { [203, 0, 113, 254].into() } else { [0x2001, 0xdb8, 0, 0, 0, 0, 0, 0xfffe_u16].into() };
    let is_for_many = ip.is_multicast() || ip == IpAddr::V4(Ipv4Addr::BROADCAST);
    let is_own = || !is_for_many && can_bind(ip) && (!can_bind(for_documentation) || os::own_addresses().contains(&ip));
    ip.is_loopback() || ip.is_unspecified() || is_own()
}

fn answers_at(listener: &Listener, to: SocketAddr) -> bool {
    let Endpoint::Tcp(bound) = listener.endpoint else { return false };
    bound.port() == to.port() && (bound.ip().to_canonical().is_unspecified() || normal(bound.ip()) == normal(to.ip()))
}

/// The words after `label` in each line of one of the resolver's files.
fn settings_in(file: &str, label: Option<&str>) -> Vec<String> {
    let content = std::fs::read_to_string(file).unwrap_or_default();
    let lines = content.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    lines
        .filter_map(|mut words| words.next().filter(|&first| label.is_none_or(|label| first == label)).map(|_| words))
        .flatten()
        .map(str::to_lowercase)
        .collect()
}

fn name_servers() -> Vec<IpAddr> {
    settings_in("/etc/resolv.conf", Some("nameserver")).iter().flat_map(|word| word.parse()).collect()
}

impl Judge {
    pub(super) fn socket(&self, caller: &Caller, using: SocketUse, socket: i32, address: Address) -> Verdict {
        match address {
            Address::Ip(ip, port) => {
                let to = SocketAddr::new(canonical_ip(ip), port);
                match using {
                    SocketUse::Bind => self.bind(to),
                    _ if os::is_datagram(caller.tid, socket) => self.connect(caller, to, Transport::Datagram),
                    _ => self.connect(caller, to, Transport::Stream),
                }
            }
            _ if using == SocketUse::Bind => Verdict::Allowed,
            Address::Path(path) => self.socket_path(caller, path),
            Address::Abstract(name) => self.abstract_socket(caller, name),
        }
    }

    /// A port that is taken refuses the bind by itself, and a test may bring its own Redis.
    fn bind(&self, to: SocketAddr) -> Verdict {
        let rule = self
            .policy
            .endpoints()
            .for_address(to)
            .filter(|rule| to.port() != 0 && rule.is_live() && rule.origin.is_user());
        rule.map_or(Verdict::Allowed, |rule| connected(Target::Address(to), rule))
    }

    pub(super) fn connect(&self, caller: &Caller, to: SocketAddr, transport: Transport) -> Verdict {
        let is_datagram = transport == Transport::Datagram;
        match self.policy.endpoints().for_address(to) {
            Some(rule) if !rule.is_live() => return Verdict::Allowed,
            // libc connects a UDP socket to each address that it has looked up, only to sort them.
            Some(rule) if rule.role == Role::Redis && (is_datagram || self.is_own_redis(caller, to)) => {}
            Some(rule) => return connected(Target::Address(to), rule),
            None => {}
        }
        let is_local = is_local(to.ip());
        if self.policy.settings().offline && (!is_local || to.port() == DNS_PORT && name_servers().contains(&to.ip())) {
            return connected(Target::Address(to), &offline());
        }
        let mut earlier =
            self.policy.listeners().iter().filter(|listener| is_local && !is_datagram && answers_at(listener, to));
        match earlier.find(|listener| os::tcp_listeners(caller.tid).contains(listener)) {
            Some(listener) => self
                .build_daemon(listener)
                .unwrap_or_else(|| connected(Target::Address(to), &already_listening(format!("port {}", to.port())))),
            None => Verdict::Allowed,
        }
    }

    fn is_own_redis(&self, caller: &Caller, to: SocketAddr) -> bool {
        let listeners: Vec<_> =
            os::tcp_listeners(caller.tid).into_iter().filter(|listener| answers_at(listener, to)).collect();
        let is_server = |&pid: &Pid| {
            os::argv(pid).first().is_some_and(|name| name.contains("redis-server") || name.contains("valkey-server"))
        };
        is_local(to.ip())
            && match listeners.first() {
                Some(listener) => self.owner_of(listener).is_some_and(|pid| self.members.has(pid)),
                // A test that has just started its server knocks until it is up.
                None => self.members.all().iter().any(is_server),
            }
    }

    fn owner_of(&self, listener: &Listener) -> Option<Pid> {
        let known = self.socket_owners.lock().unwrap().get(&listener.id).copied();
        // A server that forks into the background hands its socket to another process.
        known.filter(|owner| owner.is_none_or(|pid| os::process(pid).is_some())).unwrap_or_else(|| {
            let owner = os::owner_of_socket(listener.id);
            self.socket_owners.lock().unwrap().insert(listener.id, owner);
            owner
        })
    }

    fn build_daemon(&self, listener: &Listener) -> Option<Verdict> {
        let daemon = BUILT_IN.daemon(&os::argv(self.owner_of(listener)?))?;
        let why =
            "it is a build daemon from before the run, so the tests that it runs are outside the guard; stop it first";
        Some(if daemon.runs_tests { Verdict::Unguarded(Unguarded::new(&daemon.word, why)) } else { Verdict::Allowed })
    }

    pub(super) fn socket_path(&self, caller: &Caller, path: &[u8]) -> Verdict {
        self.reaching(caller, At::cwd(path, true), 0, Kind::Connect, |reached| self.socket_file(path, &reached))
    }

    fn socket_file(&self, spelled: &[u8], reached: &Reached) -> Verdict {
        let leak = |rule: &Rule| {
            let fix = format!("start a server of the test's own, {}", self.allowing("allow-connect", &reached.path));
            self.on_path(Kind::Connect, &reached.path, spelled, rule, fix)
        };
        match self.policy.endpoints().sockets.find(&reached.path) {
            Some(rule) if rule.is_live() => return leak(rule),
            None if reached.is(FileType::Socket) => {}
            _ => return Verdict::Allowed,
        }
        let is_here = |path: &Path| path.canonicalize().is_ok_and(|path| path == reached.path);
        let listed = self
            .policy
            .listeners()
            .iter()
            .find(|listener| matches!(&listener.endpoint, Endpoint::Path(path) if is_here(path)));
        // One that was mounted into a container is in no list here, but its file is older than the run.
        let is_older =
            super::made(&reached.path).is_some_and(|made| made < self.began || made == self.began && listed.is_some());
        if !is_older || !is_bound(&reached.path) {
            return Verdict::Allowed;
        }
        listed
            .and_then(|listener| self.build_daemon(listener))
            .unwrap_or_else(|| leak(&already_listening(text::of(&reached.path))))
    }

    pub(super) fn abstract_socket(&self, caller: &Caller, name: &[u8]) -> Verdict {
        let target = || Target::AbstractSocket(name.to_vec());
        let endpoint = Endpoint::Abstract(name.iter().map(|&byte| if byte == b'@' { 0 } else { byte }).collect());
        let earlier = self.policy.listeners().iter().find(|listener| listener.endpoint == endpoint);
        let leak = |rule: &Rule| connected(target(), rule);
        match (self.policy.endpoints().for_abstract(name), earlier) {
            (Some(rule), _) if rule.is_live() => leak(rule),
            (None, Some(listener)) if os::shares_network(caller.tid) && os::listeners().contains(listener) => {
                self.build_daemon(listener).unwrap_or_else(|| leak(&already_listening(target().to_string())))
            }
            _ => Verdict::Allowed,
        }
    }

    /// A lookup of a name that this machine does not know is a connection to its name server.
    pub(super) fn lookup(&self, name: &[u8]) -> Verdict {
        let name = text::of_bytes(name).trim_end_matches('.').to_lowercase();
        let is_number = name.contains(':') || name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        if !self.policy.settings().offline
            || is_number
            || name == "localhost"
            || settings_in("/etc/hosts", None).contains(&name)
        {
            return Verdict::Allowed;
        }
        let server = name_servers().first().copied().unwrap_or(Ipv4Addr::LOCALHOST.into());
        self.connect(&Caller::own(), SocketAddr::new(server, DNS_PORT), Transport::Datagram)
    }
}

/// A datagram socket tells a stale file from a server's, and the server never hears of it.
fn is_bound(path: &Path) -> bool {
    let probe = UnixDatagram::unbound().and_then(|socket| socket.connect(path));
    !probe.is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused)
}

pub fn connected(target: Target, rule: &Rule) -> Verdict {
    let address = text::quoted(target.to_string().as_bytes());
    let fix = format!("start a server of the test's own, or allow it: --allow-connect {address}");
    rule.finding(Kind::Connect, target, fix).into()
}
