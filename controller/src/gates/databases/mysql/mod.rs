//! The gate for MySQL and MariaDB. A client can switch its database at any time, and can name any database in a
//! statement, so every command gets a look.
//!
//! In place of a refused command the server gets a `SIGNAL` statement, which makes it send the refusal as an error.
//! So the error comes in the right place in a pipeline, and replies can be copied back unread.

mod packets;
mod statements;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use self::packets::{Greeting, HEADER_LEN, Header, Login, MAX_PAYLOAD_LEN, capability};
use self::statements::Reader;
use super::pipe::Pipe;
use super::session::{NotUnderstood, Refusal, Request, Requests, Session};
use super::tls::{self, Attempt};
use crate::model::DatabaseUse;
use crate::text;

/// The first byte of a command.
mod command {
    pub const INIT_DB: u8 = 0x02;
    pub const QUERY: u8 = 0x03;
    pub const CREATE_DB: u8 = 0x05;
    pub const DROP_DB: u8 = 0x06;
    pub const SHUTDOWN: u8 = 0x08;
    pub const KILL: u8 = 0x0c;
    pub const CHANGE_USER: u8 = 0x11;
    pub const PREPARE: u8 = 0x16;
    /// A replica's commands, which read every database.
    pub const REPLICATE: [u8; 3] = [0x12, 0x15, 0x1e];
    /// These keep to the connection and its database, or use a statement that was judged when it was prepared.
    pub const HARMLESS: [u8; 16] =
        [0x01, 0x04, 0x07, 0x09, 0x0a, 0x0d, 0x0e, 0x17, 0x18, 0x19, 0x1a, 0x1b, 0x1c, 0x1f, 0xfa, 0x00];
}

/// The server wants the password itself, which a client sends only under TLS or under the server's public key.
const WANTS_FULL_LOGIN: &[u8] = &[0x01, 0x04];
/// Error 3159, which `require_secure_transport` gives.
const INSISTS_ON_TLS: &[u8] = &[packets::ERROR, 0x57, 0x0c];

const NOT_MYSQL: NotUnderstood = NotUnderstood("is not in MySQL's protocol, version 4.1 or later");
const UNKNOWN_COMMAND: NotUnderstood = NotUnderstood("is a command that testfence does not know");
const IS_COMPRESSED: NotUnderstood = NotUnderstood("asks for compression, which the gate does not offer");

/// The server's ids for the run's own connections. A client cancels a query by a `KILL` of its id.
#[derive(Default)]
pub struct OwnConnections(Mutex<HashSet<(u16, u32)>>);

impl OwnConnections {
    fn has(&self, session: &Session, id: u32) -> bool {
        self.0.lock().unwrap().contains(&(session.server.address.port(), id))
    }
}

pub fn converse(session: &mut Session) -> io::Result<()> {
    let mut commands = Pipe::new(session.to_client, session.to_server);
    let mut replies = Pipe::new(session.to_server, session.to_client);
    let Some(greeting) = greet(session, &mut replies)? else { return Ok(()) };
    let server_has_tls = greeting.capabilities & capability::TLS != 0;
    let header = Header::at(&mut commands, 0).inspect_err(|error| {
        // A probe of the port closes without reading the greeting, which makes the connection end in an error.
        let has_read_it =
            error.kind() == io::ErrorKind::UnexpectedEof && matches!(session.to_client.take_error(), Ok(None));
        if server_has_tls && has_read_it && commands.is_empty() {
            session.note_tls(Attempt::GaveUp);
        }
    })?;
    let login = match log_in(session, &mut commands, &header, &greeting)? {
        Ok(login) => login,
        Err(refusal) => {
            return session.turn_away(&packets::error(header.number.wrapping_add(1), &refusal.plain()));
        }
    };
    let (wants_password, is_logged_in) = (AtomicBool::new(false), AtomicBool::new(false));
    let note_tls = session.tls_noter();
    session.relay(
        |session| {
            let result = pass_commands(session, &mut commands, login, &greeting);
            if server_has_tls {
                let gave_up = wants_password.load(SeqCst) && !is_logged_in.load(SeqCst);
                session.note_tls(if gave_up { Attempt::GaveUp } else { Attempt::WentOn });
            }
            result
        },
        || {
            while !is_logged_in.load(SeqCst) {
                let len = Header::at(&mut replies, 0)?.packet_len();
                let reply = &replies.peek(len)?[HEADER_LEN..];
                if reply.starts_with(INSISTS_ON_TLS) {
                    note_tls(Attempt::TurnedAway);
                }
                match reply {
                    WANTS_FULL_LOGIN => wants_password.store(true, SeqCst),
                    [0 | packets::ERROR, ..] => is_logged_in.store(true, SeqCst),
                    _ => {}
                }
                replies.pass(len)?;
            }
            replies.pass_all()
        },
    )
}

/// Passes on the server's first packet. `None` if the connection ends with that.
fn greet(session: &Session, replies: &mut Pipe) -> io::Result<Option<Greeting>> {
    let header = Header::at(replies, 0)?;
    // Another protocol's first bytes would be taken for a length that never comes.
    let mut payload =
        if header.number == 0 { replies.peek(header.packet_len())?[HEADER_LEN..].to_vec() } else { Vec::new() };
    let greeting = Greeting::read_and_edit(&mut payload);
    if let Some(Greeting { connection_id, .. }) = greeting {
        session.gates.mysql_connections.0.lock().unwrap().insert((session.server.address.port(), connection_id));
    } else if payload.first() != Some(&packets::ERROR) {
        let refusal = packets::error(0, &session.cannot_judge(NOT_MYSQL).plain());
        return replies.replace(0, &refusal).map(|()| None);
    }
    replies.replace(header.packet_len(), &packets::packet(0, &payload)).map(|()| greeting)
}

/// Judges the client's first packet, and passes it on.
fn log_in(
    session: &mut Session,
    commands: &mut Pipe,
    header: &Header,
    greeting: &Greeting,
) -> io::Result<Result<Login, Refusal>> {
    if header.number != 1 {
        return Ok(Err(session.cannot_judge(NOT_MYSQL)));
    }
    let payload = &commands.peek(header.packet_len())?[HEADER_LEN..];
    // The server would grant these, since it does not know that they were never offered.
    let login = match Login::capabilities_in(payload) & greeting.capabilities & capability::HIDING {
        0 => Login::read(payload, greeting.capabilities).ok_or(NOT_MYSQL),
        hiding if hiding & capability::TLS != 0 => Err(tls::IS_TLS),
        _ => Err(IS_COMPRESSED),
    };
    let login = match login {
        Ok(login) => login,
        Err(cause) => return Ok(Err(session.cannot_judge(cause))),
    };
    if !login.database.is_empty()
        && let Err(refusal) = session.permit_login(DatabaseUse::Read(text::of_bytes(&login.database)))?
    {
        return Ok(Err(refusal));
    }
    commands.pass(header.packet_len()).map(|()| Ok(login))
}

fn pass_commands(session: &mut Session, commands: &mut Pipe, login: Login, greeting: &Greeting) -> io::Result<()> {
    let mut reader = Reader::new(greeting.dialect, &login);
    let mut is_in_file = false;
    loop {
        // A command is the first packet of its exchange. The others carry a password or a file, and in a long file
        // the numbers wrap round to zero.
        let header = Header::at(commands, 0)?;
        if header.number != 0 || is_in_file {
            is_in_file = header.number == u8::MAX && header.payload_len > 0;
            commands.pass(header.packet_len())?;
            continue;
        }
        if header.payload_len == 0 || command::HARMLESS.contains(&commands.peek(HEADER_LEN + 1)?[HEADER_LEN]) {
            commands.pass(header.packet_len())?;
            continue;
        }
        let (payload, len) = packets::whole_command(commands)?;
        // A refused command must leave the reader as it was, as it leaves the server.
        let mut after = reader.clone();
        let requests = requests_of(&payload, &mut after, login.capabilities, &|id| {
            session.gates.mysql_connections.has(session, id)
        });
        match session.permit(requests)? {
            Ok(()) => {
                reader = after;
                commands.pass(len)?;
            }
            Err(refusal) => commands.replace(len, &refusing_command(&refusal, payload.len(), login.capabilities))?,
        }
    }
}

/// The client expects a reply whose number follows that of its command's last packet, so this has as many packets.
fn refusing_command(refusal: &Refusal, refused_len: usize, capabilities: u32) -> Vec<u8> {
    let no_attributes: &[u8] = if capabilities & capability::QUERY_ATTRIBUTES != 0 { &[0, 1] } else { &[] };
    let mut payload = [&[command::QUERY], no_attributes, packets::signal(&refusal.plain()).as_bytes()].concat();
    payload.resize(payload.len().max(refused_len / MAX_PAYLOAD_LEN * MAX_PAYLOAD_LEN + 1), b' ');
    payload.chunks(MAX_PAYLOAD_LEN).zip(0..).flat_map(|(piece, number)| packets::packet(number, piece)).collect()
}

fn requests_of(payload: &[u8], reader: &mut Reader, capabilities: u32, is_own: &dyn Fn(u32) -> bool) -> Requests {
    let (&kind, arguments) = payload.split_first().ok_or(NOT_MYSQL)?;
    let name = || text::of_bytes(arguments);
    let one = |command, using| Ok(vec![Request::new(command, using)]);
    match kind {
        command::QUERY if capabilities & capability::QUERY_ATTRIBUTES != 0 => {
            reader.requests(packets::after_query_attributes(arguments).ok_or(NOT_MYSQL)?, is_own)
        }
        command::QUERY | command::PREPARE => reader.requests(arguments, is_own),
        command::INIT_DB => Ok(reader.switch_to(arguments, "USE")),
        command::CHANGE_USER => {
            let login = Login::read_change(arguments, capabilities).ok_or(NOT_MYSQL)?;
            reader.encoding = login.encoding;
            Ok(reader.switch_to(&login.database, "CHANGE USER"))
        }
        command::CREATE_DB => one("CREATE DATABASE", DatabaseUse::Change(name())),
        command::DROP_DB => one("DROP DATABASE", DatabaseUse::Change(name())),
        command::KILL if arguments.first_chunk().is_some_and(|&id| is_own(u32::from_le_bytes(id))) => Ok(Vec::new()),
        command::KILL => one("KILL", DatabaseUse::WholeServer),
        command::SHUTDOWN => one("SHUTDOWN", DatabaseUse::WholeServer),
        _ if command::REPLICATE.contains(&kind) => one("BINLOG DUMP", DatabaseUse::WholeServer),
        _ => Err(UNKNOWN_COMMAND),
    }
}
