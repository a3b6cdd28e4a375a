//! Verdicts on connections to Unix sockets.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use rustix::fs::FileType;
use testfence_policy::call::{At, SocketUse};

use super::connections::{OWN_SERVER, already_listening};
use super::databases::LiveBecause;
use super::resolve::{Nth, Reached};
use super::{Judge, Judgement, Verdict};
use crate::model::{Caller, Fix, Kind, Permission, Target};
use crate::os::{self, Endpoint, Listener};
use crate::rules::Rule;
use crate::text;

/// Tells a server's socket from a stale file. The probe is a datagram socket, so the server never notices it.
fn is_bound(path: &Path) -> io::Result<bool> {
    match UnixDatagram::unbound()?.connect(path) {
        Err(error) if os::is_shortage(&error) => Err(error),
        Err(error) => Ok(error.kind() != io::ErrorKind::ConnectionRefused),
        Ok(()) => Ok(true),
    }
}

impl Judge {
    pub(super) fn socket_path(&self, caller: &Caller, using: SocketUse, path: &[u8]) -> Judgement {
        self.reaching(caller, At::cwd(path, true), Nth::First, |reached| {
            let verdict = self.socket_file(caller, path, &reached)?;
            if using != SocketUse::Connect || !reached.is(FileType::Socket) {
                return Ok(verdict);
            }
            self.unless_gated(verdict, || {
                let endpoints = self.policy.endpoints();
                let Some(server) = self.server_at_socket(&reached.path, text::path(path))? else { return Ok(None) };
                // A rule that makes the server's port live holds for its socket too.
                let has_live_port = endpoints.for_address(server.address, &[]).rule.is_some_and(Rule::is_live);
                let is_by_rule = has_live_port || endpoints.sockets.find(&reached.path).is_some();
                Ok(Some((server, LiveBecause::new(is_by_rule))))
            })
        })
    }

    fn socket_file(&self, caller: &Caller, spelled: &[u8], reached: &Reached) -> Judgement {
        let leak = |rule: &Rule| {
            let fix = Fix::new(OWN_SERVER, Some(self.permission_for(Kind::Connect, &reached.path)));
            let finding = self.path_finding(Kind::Connect, &reached.path, spelled, rule, fix);
            self.naming_socket(finding, text::bytes(&reached.path)).into()
        };
        match self.policy.endpoints().sockets.find(&reached.path) {
            Some(rule) if rule.is_live() => return Ok(leak(rule)),
            None if reached.is(FileType::Socket) => {}
            _ => return Ok(Verdict::Allowed),
        }
        let listener = self.earlier_listener_at(&reached.path)?;
        let is_live = if self.is_older_than_run(&reached.path)? {
            // A socket that was mounted into a container is in no list here. And gVisor refuses the probe of any stream.
            is_bound(&reached.path)? || self.is_still_listening(listener)?
        } else {
            self.is_still_listening(listener)? && is_bound(&reached.path)?
        };
        if !is_live {
            return Ok(Verdict::Allowed);
        }
        // libc may ask systemd, and not a name server.
        if reached.path.ends_with("io.systemd.Resolve") && self.may_look_up(self.lookups.under_way(caller).as_deref()) {
            return Ok(Verdict::Allowed);
        }
        if let Some(listener) = listener
            && let Some(verdict) = self.build_daemon(caller, listener)?
        {
            return Ok(verdict);
        }
        Ok(leak(&already_listening(text::of(&reached.path))))
    }

    /// The clock that stamps files may be too coarse to show that a socket is from just before the run.
    fn is_still_listening(&self, listener: Option<&Listener>) -> io::Result<bool> {
        listener.map_or(Ok(false), |listener| Ok(os::listeners()?.contains(listener)))
    }

    pub(super) fn earlier_listener_at(&self, real_path: &Path) -> io::Result<Option<&Listener>> {
        for listener in self.policy.listeners() {
            if let Endpoint::Path(path) = &listener.endpoint
                && os::real_path(path)?.as_deref() == Some(real_path)
            {
                return Ok(Some(listener));
            }
        }
        Ok(None)
    }

    pub(super) fn abstract_socket(&self, caller: &Caller, name: &[u8]) -> Judgement {
        let target = Target::AbstractSocket(name.to_vec());
        // The list of listeners can't tell an `@` in a name from a NUL, so they count as the same.
        let endpoint = Endpoint::Abstract(name.iter().map(|&byte| if byte == b'@' { 0 } else { byte }).collect());
        let earlier = self.policy.listeners().iter().find(|listener| listener.endpoint == endpoint);
        let leak = |rule: &Rule| {
            let fix = Fix::new(OWN_SERVER, Some(Permission::new(Kind::Connect, target.to_string())));
            self.naming_socket(rule.finding(Kind::Connect, target.clone(), fix), name).into()
        };
        Ok(match (self.policy.endpoints().for_abstract(name), earlier) {
            (Some(rule), _) if rule.is_live() => leak(rule),
            (None, Some(listener)) if os::shares_network(caller.tid)? && os::listeners()?.contains(listener) => {
                let rule = already_listening(target.to_string());
                self.build_daemon(caller, listener)?.unwrap_or_else(|| leak(&rule))
            }
            _ => Verdict::Allowed,
        })
    }
}
