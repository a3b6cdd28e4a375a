//! One client's connection, with what each protocol needs in order to have its commands judged.

use std::collections::HashSet;
use std::io::{self, Write};
use std::net::Shutdown;
use std::thread;
use std::time::Duration;

use socket2::Socket;

use super::DatabaseGates;
use super::sender::{self, Connector};
use super::tls::Attempt;
use crate::guard::catch_panic;
use crate::model::{Answer, DatabaseUse, EVERY_DATABASE, Finding, GatedServer};

/// Every message that a gate gives a client begins with this.
pub const REFUSED: &str = "refused by testfence: ";

/// How long a client whose login was refused may be silent before the gate closes its connection.
const LINGER_TIME: Duration = Duration::from_secs(10);

/// One thing that a command asks of the server.
#[derive(Debug, PartialEq)]
pub struct Request {
    /// The command's name in a report, such as `DROP DATABASE`. It has no argument, since those may be secrets.
    pub command: String,
    pub using: DatabaseUse,
}

/// Why a command can't be judged, as the end of a sentence that begins with "it".
#[derive(Debug, PartialEq)]
pub struct NotUnderstood(pub &'static str);

/// All that one message asks for.
pub type Requests = Result<Vec<Request>, NotUnderstood>;

/// The message for a client whose command is not passed on.
pub struct Refusal(pub String);

pub struct Session<'a> {
    pub gates: &'a DatabaseGates,
    pub server: &'a GatedServer,
    pub to_client: &'a Socket,
    pub to_server: &'a Socket,
    connector: Option<Connector>,
    /// Tells the entrance that all of the client's commands have been dealt with.
    is_drained: &'a (dyn Fn() + Sync),
    /// The allowed databases that the report has been told of.
    used: HashSet<String>,
}

impl Request {
    pub fn new(command: impl Into<String>, using: DatabaseUse) -> Self {
        Self { command: command.into(), using }
    }
}

impl Refusal {
    /// The message with only such characters as any quoted string can hold, in any encoding.
    pub fn plain(&self) -> String {
        self.0.replace(|letter: char| !(' '..='~').contains(&letter) || "'\"\\".contains(letter), "?")
    }
}

impl<'a> Session<'a> {
    pub fn new(
        gates: &'a DatabaseGates,
        server: &'a GatedServer,
        connector: Option<Connector>,
        [to_client, to_server]: [&'a Socket; 2],
        is_drained: &'a (dyn Fn() + Sync),
    ) -> Self {
        Self { gates, server, to_client, to_server, connector, is_drained, used: HashSet::new() }
    }

    /// Judges the database that a client names as it logs in.
    pub fn permit_login(&mut self, using: DatabaseUse) -> io::Result<Result<(), Refusal>> {
        self.permit_one(&Request::new("connect", using), true)
    }

    /// Judges a message. If any part of it is refused, none of it may be passed on.
    pub fn permit(&mut self, requests: Requests) -> io::Result<Result<(), Refusal>> {
        let requests = match requests {
            Ok(requests) => requests,
            Err(cause) => return Ok(Err(self.cannot_judge(cause))),
        };
        for request in &requests {
            if let Err(refusal) = self.permit_one(request, false)? {
                return Ok(Err(refusal));
            }
        }
        Ok(Ok(()))
    }

    pub fn is_allowed(&self, using: &DatabaseUse) -> bool {
        self.gates.guard.database_leak(self.server, using).is_none()
    }

    fn permit_one(&mut self, request: &Request, is_login: bool) -> io::Result<Result<(), Refusal>> {
        let guard = &self.gates.guard;
        let Some(finding) = guard.database_leak(self.server, &request.using) else {
            if let DatabaseUse::Read(name) | DatabaseUse::Change(name) = &request.using
                && !self.used.contains(name)
            {
                self.used.insert(name.clone());
                guard.note_database(self.server, name);
            }
            return Ok(Ok(()));
        };
        log::debug!("gate: {} is a leak, because {}", request.command, finding.because);
        let (sender, owner) = match &self.connector {
            Some(connector) => (Some(connector.sender(guard)), connector.owner.as_ref().filter(|_| is_login)),
            None => (sender::unexpected_sender(self.to_client)?, None),
        };
        let answer =
            sender.map(|sender| guard.report_command(&sender, owner, &request.command, &finding)).transpose()?;
        Ok(if matches!(answer, Some(Answer::Proceed)) { Ok(()) } else { Err(refusal_of(request, &finding)) })
    }

    /// Counts a command that can't be judged. It is refused in every mode.
    pub fn cannot_judge(&self, NotUnderstood(why): NotUnderstood) -> Refusal {
        let (engine, endpoint) = (self.server.engine.facts().name, &self.server.endpoint);
        self.gates.guard.count_unjudged(&io::Error::other(format!("a message for {engine} at {endpoint} {why}")));
        Refusal(format!("{REFUSED}this {why}"))
    }

    /// Sends a client its last message, and discards what it is still sending. Closing at once would reset the
    /// connection, and the client could then fail without reading the message.
    pub fn turn_away(&mut self, message: &[u8]) -> io::Result<()> {
        (self.is_drained)();
        let _ = self.to_server.shutdown(Shutdown::Both);
        self.to_client.write_all(message)?;
        self.to_client.shutdown(Shutdown::Write)?;
        self.to_client.set_read_timeout(Some(LINGER_TIME))?;
        // However the wait ends, the client has had its answer.
        let _ = io::copy(&mut self.to_client, &mut io::sink());
        Ok(())
    }

    pub fn note_tls(&self, attempt: Attempt) {
        self.tls_noter()(attempt);
    }

    /// As `note_tls`, for the thread that passes replies on.
    pub fn tls_noter(&self) -> impl Fn(Attempt) + Send + Sync + use<'a> {
        let (gates, server, pid) = (self.gates, self.server, self.connector.as_ref().map(|connector| connector.pid));
        move |attempt| {
            if let Some(pid) = pid {
                gates.tls.note(pid, server, attempt);
            }
        }
    }

    /// Runs `commands` on this thread and `replies` on another. When one ends, so does the other.
    pub fn relay(
        &mut self,
        commands: impl FnOnce(&mut Self) -> io::Result<()>,
        replies: impl FnOnce() -> io::Result<()> + Send,
    ) -> io::Result<()> {
        let (to_client, to_server) = (self.to_client, self.to_server);
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, move || {
                let _ = catch_panic(replies);
                let _ = [to_client, to_server].map(|socket| socket.shutdown(Shutdown::Both));
            })?;
            let result = catch_panic(|| commands(self));
            // The server then sends its last replies and closes, which ends the other thread.
            let _ = to_server.shutdown(Shutdown::Write);
            if result.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::UnexpectedEof) {
                let _ = to_client.shutdown(Shutdown::Both);
            } else {
                (self.is_drained)();
            }
            result
        })
    }
}

fn refusal_of(request: &Request, finding: &Finding) -> Refusal {
    Refusal(match finding.database.as_deref() {
        Some(EVERY_DATABASE) | None => format!("{REFUSED}{} acts on the whole server, which is live", request.command),
        Some(name) => format!("{REFUSED}database {name} is live"),
    })
}
