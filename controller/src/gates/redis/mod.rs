//! The Redis key gate: a proxy through which tests reach only the keys under their own prefix.
//!
//! In place of a refused command the server gets one that it does not know. So its error comes in
//! the right place in a pipeline, aborts a transaction, and replies can be copied back unread.

mod claim;
mod commands;
mod server;

use std::io;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, RwLock};
use std::thread;

pub use self::claim::Claim;
use self::commands::{Bounds, Ruling};
use self::server::{Connection, Server};
use crate::config::pattern::Expanded;
use crate::config::run::Redis;
use crate::error::{Doing, Error, Result};
use crate::guard::Guard;
use crate::model::{Answer, Caller, Finding, Kind, Target};
use crate::os::{self, Client};
use crate::rules::{Effect, Policy, Role, Rule};
use crate::run::surroundings::Changes;
use crate::text;

pub struct Gate {
    claim: Claim,
    scripts: bool,
    listener: TcpListener,
    /// Once the keys are swept, a daemon must add no more.
    is_open: RwLock<bool>,
}

impl Gate {
    /// Claims a prefix, makes the server itself live, and points the command's environment here.
    pub fn prepare(
        redis: &Redis,
        policy: &mut Policy,
        run_id: &str,
        directory: &Path,
        changes: &mut Changes,
    ) -> Result<Arc<Self>> {
        // The line is not shown, since it may hold a password.
        let wrong = |cause| Error::own(format!("{}: the Redis URL is wrong: {cause}", redis.url.origin));
        let url = Expanded::new(text::bytes(&redis.url.text), None)
            .map_err(|_| wrong("it is empty, or a variable in it is not set; write a `$` as %24"))?;
        let server = Server::parse(&text::of_bytes(&url.bytes())).map_err(wrong)?;
        let (address, database) = (server.address.clone(), server.database);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).doing("open the Redis key gate")?;
        let own = listener.local_addr().doing("open the Redis key gate")?;

        let rule = Rule::built_in(
            Effect::Live,
            &*address,
            Role::Gated,
            "is the real Redis, which tests reach only through REDIS_URL",
        );
        policy.endpoints.add(rule, address.as_bytes())?;
        let rule = Rule::built_in(Effect::Allow, own.to_string(), Role::Plain, "is the Redis key gate");
        policy.endpoints.add(rule, own.to_string().as_bytes())?;

        let claim = Claim::make(server, run_id, directory).doing(format_args!("use the Redis server at {address}"))?;
        changes.set("REDIS_URL", format!("redis://{own}/{database}"));
        changes.set("TESTFENCE_KEY_PREFIX", claim.prefix());
        Ok(Arc::new(Self { claim, scripts: redis.scripts, listener, is_open: true.into() }))
    }

    pub fn serve(self: &Arc<Self>, guard: &Arc<Guard>) -> Result<()> {
        let (gate, waiting, guard) = (self.clone(), self.clone(), guard.clone());
        let accept = move || crate::lanes::pool::patiently(|| waiting.listener.accept()).0;
        // An error ends one client's connection, as it would with the server itself.
        crate::lanes::pool::serve(accept, move |client| drop(gate.relay(client, &guard))).doing("start a thread")
    }

    /// Sweeps the run's keys, and says what the summary must warn of.
    pub fn close(&self) -> Option<String> {
        *self.is_open.write().unwrap() = false;
        let left = format!("the keys under {} were left in Redis", self.claim.prefix());
        match self.claim.sweep() {
            Ok(true) => None,
            Ok(false) => Some(format!("{left}, since their owner marker is no longer this run's")),
            Err(cause) => Some(format!("{left}: {cause}")),
        }
    }

    fn relay(&self, client: TcpStream, guard: &Guard) -> io::Result<()> {
        let (mut oracle, mut server) = (self.claim.server.connect()?, self.claim.server.connect()?);
        server.stream.set_read_timeout(None)?;
        let (mut replies, mut back) = (server.stream.try_clone()?, client.try_clone()?);
        thread::Builder::new().spawn(move || {
            let _ = io::copy(&mut replies, &mut back);
            back.shutdown(Shutdown::Both)
        })?;
        let result = self.pass_commands(&mut Connection::new(client)?, &mut server, &mut oracle, guard);
        server.stream.shutdown(Shutdown::Write).and(result)
    }

    fn pass_commands(
        &self,
        client: &mut Connection,
        server: &mut Connection,
        oracle: &mut Connection,
        guard: &Guard,
    ) -> io::Result<()> {
        let prefix = self.claim.prefix();
        let bounds = Bounds { prefix: prefix.as_bytes(), database: self.claim.server.database, scripts: self.scripts };
        let mut owner = None;
        loop {
            let words = client.next_command()?;
            if words.is_empty() {
                continue;
            }
            // The server may have dropped an idle connection.
            let ruling = bounds.rule_on(&words, oracle).or_else(|_| {
                *oracle = self.claim.server.connect()?;
                bounds.rule_on(&words, oracle)
            })?;
            let refusal = match (matches!(ruling, Ruling::Malformed), finding(ruling)) {
                (true, _) => Some("its arguments are wrong".to_owned()),
                (_, None) => None,
                (_, Some(finding)) => {
                    let caller = match *owner.get_or_insert_with(|| os::client_of(&client.stream)) {
                        Some(Client::Process(pid)) if guard.judge.members.has(pid) => Caller::by_kernel(pid),
                        Some(_) => return Err(io::ErrorKind::PermissionDenied.into()),
                        None => Caller::gone(),
                    };
                    let (because, call) = (finding.because.clone(), text::of_bytes(&words[0]).to_uppercase());
                    let answer = guard.leak(&caller, &call, finding);
                    (!matches!(answer, Answer::Proceed)).then_some(because)
                }
            };
            let is_open = self.is_open.read().unwrap();
            match refusal {
                _ if !*is_open => return Ok(()),
                Some(because) => server.send(&[format!("refused by testfence: {because}")])?,
                None => server.send(&words)?,
            }
        }
    }
}

fn finding(ruling: Ruling) -> Option<Finding> {
    let (target, because, fix) = match ruling {
        Ruling::Allowed | Ruling::Malformed => return None,
        Ruling::Outside(key) => (
            text::of_bytes(&key),
            "the key is not under TESTFENCE_KEY_PREFIX",
            "begin every key with $TESTFENCE_KEY_PREFIX",
        ),
        Ruling::Unpinned(name) => (
            name,
            "the command can't be pinned to the run's own keys",
            "name keys under $TESTFENCE_KEY_PREFIX, or find them with SCAN and MATCH; the run's keys are swept at its end",
        ),
        Ruling::Script(name) => {
            (name, "a script can reach any key", "if it keeps to its declared keys, set scripts = true under [redis]")
        }
    };
    let rule = Rule::built_in(Effect::Live, "[redis]", Role::Plain, "");
    Some(Finding { because: because.to_owned(), ..rule.finding(Kind::Redis, Target::Name(target), fix.to_owned()) })
}
