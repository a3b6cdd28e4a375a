//! The gate for Postgres. A client names its database once, as it starts up, so later only statements that reach
//! beyond that database need a look.
//!
//! In place of a refused statement the server gets a string that holds the refusal, which is a syntax error. So the
//! error comes in the right place in a pipeline and aborts a transaction, and the gate only has to tidy its text.

mod statements;
#[cfg(test)]
mod tests;

use std::io::{self, Read, Write};
use std::sync::Mutex;
use std::time::Duration;

use memchr::memmem;

use super::pipe::{Fields, Pipe};
use super::session::{NotUnderstood, REFUSED, Refusal, Request, Requests, Session};
use super::sql::{Backslash, Encoding};
use super::tls::{self, Attempt};
use crate::model::DatabaseUse;
use crate::text;

const PROTOCOL_MAJOR: u32 = 3;
const CANCEL_REQUEST: u32 = 80877102;
const TLS_REQUEST: u32 = 80877103;
const GSS_REQUEST: u32 = 80877104;
const MAX_STARTUP_LEN: usize = 10_000;
/// A message's type and length.
const HEADER_LEN: usize = 5;
const INSUFFICIENT_PRIVILEGE: &str = "42501";
const TLS_ANSWER_TIME: Duration = Duration::from_secs(2);

const NOT_POSTGRES: NotUnderstood = NotUnderstood("is not in version 3 of Postgres's protocol");

/// The settings that decide how the server reads a statement. It tells the client of each change.
#[derive(Clone, Copy, Default)]
struct Syntax {
    backslash: Backslash,
    encoding: Encoding,
}

pub fn converse(session: &mut Session) -> io::Result<()> {
    let mut commands = Pipe::new(session.to_client, session.to_server);
    let mut replies = Pipe::new(session.to_server, session.to_client);
    let database = match start_up(session, &mut commands)? {
        Ok(Some(database)) => database,
        Ok(None) => return session.relay(|_| commands.flush(), || replies.pass_all()),
        Err(refusal) => return session.turn_away(&error_message("FATAL", &refusal.plain())),
    };
    let (syntax, note_tls) = (&Mutex::new(Syntax::default()), session.tls_noter());
    session.relay(
        |session| pass_commands(session, &mut commands, database, syntax),
        move || {
            if is_turned_away_for_tls(&mut replies)? {
                note_tls(Attempt::TurnedAway);
            }
            pass_replies(&mut replies, syntax)
        },
    )
}

/// Looks at the server's first reply. The error has these words only on a server that speaks English.
fn is_turned_away_for_tls(replies: &mut Pipe) -> io::Result<bool> {
    let (kind, len) = next_header(replies)?;
    let reply = replies.peek(len)?;
    Ok(kind == b'E' && ["no encryption", "SSL off"].iter().any(|words| memmem::find(reply, words.as_bytes()).is_some()))
}

/// Passes on the client's start-up message, and returns its database. A request to cancel a query has none.
fn start_up(session: &mut Session, commands: &mut Pipe) -> io::Result<Result<Option<String>, Refusal>> {
    let mut has_asked_for_tls = false;
    loop {
        let start = commands.peek_array::<8>().inspect_err(|_| {
            if has_asked_for_tls && server_has_tls(session).unwrap_or(false) {
                session.note_tls(Attempt::GaveUp);
            }
        })?;
        let [len, code] = [0, 4].map(|at| u32::from_be_bytes(*start[at..].first_chunk().expect("there are 8 bytes")));
        let len = len as usize;
        match code {
            _ if tls::is_handshake(&start) => return Ok(Err(session.cannot_judge(tls::IS_TLS))),
            _ if !(start.len()..=MAX_STARTUP_LEN).contains(&len) => return Ok(Err(session.cannot_judge(NOT_POSTGRES))),
            TLS_REQUEST | GSS_REQUEST => {
                commands.replace(len, b"")?;
                session.to_client.write_all(b"N")?;
                has_asked_for_tls |= code == TLS_REQUEST;
            }
            // It has a key that only the connection's own client knows.
            CANCEL_REQUEST => return commands.pass(len).map(|()| Ok(None)),
            _ if code >> 16 != PROTOCOL_MAJOR => return Ok(Err(session.cannot_judge(NOT_POSTGRES))),
            _ => {
                session.note_tls(if has_asked_for_tls { Attempt::WentOn } else { Attempt::NeverAsked });
                let (database, using) = login(&commands.peek(len)?[start.len()..]);
                if let Some(using) = using
                    && let Err(refusal) = session.permit_login(using)?
                {
                    return Ok(Err(refusal));
                }
                return commands.pass(len).map(|()| Ok(Some(database)));
            }
        }
    }
}

/// Asks over the gate's own connection, which the client has left unused.
fn server_has_tls(session: &Session) -> io::Result<bool> {
    let (mut server, mut answer) = (session.to_server, [0]);
    server.set_read_timeout(Some(TLS_ANSWER_TIME))?;
    server.write_all([8, TLS_REQUEST].map(u32::to_be_bytes).as_flattened())?;
    server.read_exact(&mut answer).map(|()| answer == *b"S")
}

/// The database of a start-up message, and what logging in to it amounts to.
fn login(parameters: &[u8]) -> (String, Option<DatabaseUse>) {
    let mut fields = Fields(parameters);
    let pairs: Vec<_> =
        std::iter::from_fn(|| Some((fields.string().filter(|name| !name.is_empty())?, fields.string()?))).collect();
    let value = |wanted: &[u8]| pairs.iter().rfind(|(name, _)| *name == wanted).map_or(&[][..], |&(_, value)| value);
    let named = if value(b"database").is_empty() { value(b"user") } else { value(b"database") };
    let database = statements::truncated(named);
    let using = match &*value(b"replication").to_ascii_lowercase() {
        // This tool only asks whether the server is up, and names whichever database is the default.
        _ if value(b"application_name") == b"pg_isready" => None,
        b"" | b"database" | b"false" | b"off" | b"no" | b"0" => Some(DatabaseUse::Read(database.clone())),
        // Physical replication reads every database.
        _ => Some(DatabaseUse::WholeServer),
    };
    (database, using)
}

/// The type and the whole length of the next message.
fn next_header(pipe: &mut Pipe) -> io::Result<(u8, usize)> {
    let [kind, len @ ..] = pipe.peek_array::<HEADER_LEN>()?;
    Ok((kind, (1 + u32::from_be_bytes(len) as usize).max(HEADER_LEN)))
}

fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind][..], &(4 + body.len() as u32).to_be_bytes(), body].concat()
}

fn error_message(severity: &str, text: &str) -> Vec<u8> {
    message(b'E', format!("S{severity}\0V{severity}\0C{INSUFFICIENT_PRIVILEGE}\0M{text}\0\0").as_bytes())
}

fn pass_commands(
    session: &mut Session,
    commands: &mut Pipe,
    database: String,
    syntax: &Mutex<Syntax>,
) -> io::Result<()> {
    let mut reader = statements::Reader::new(database);
    loop {
        let (kind, len) = next_header(commands)?;
        let mut read = |sql: Option<&[u8]>| -> Requests {
            let Syntax { backslash, encoding } = *syntax.lock().unwrap();
            reader.requests(&encoding.hide_second_bytes(sql.ok_or(NOT_POSTGRES)?), backslash)
        };
        // A refusal's own message is a query, or the like of a refused one that names a statement.
        let (requests, kind, name_len) = match kind {
            b'Q' => (read(Fields(&commands.peek(len)?[HEADER_LEN..]).string()), kind, 0),
            b'P' => {
                let mut fields = Fields(&commands.peek(len)?[HEADER_LEN..]);
                let name_len = fields.string().map_or(0, |name| name.len() + 1);
                (read(fields.string()), kind, name_len)
            }
            // A call of a function by its number, which libpq uses for large objects.
            b'F' => (Ok(vec![Request::new("function call", reader.change())]), b'Q', 0),
            _ => {
                commands.pass(len)?;
                continue;
            }
        };
        match session.permit(requests)? {
            Ok(()) => commands.pass(len)?,
            Err(refusal) => {
                let mut body = commands.peek(len)?[HEADER_LEN..][..name_len].to_vec();
                body.extend(format!("'{}'\0", refusal.plain()).bytes());
                if kind == b'P' {
                    // It has no parameters.
                    body.extend([0, 0]);
                }
                commands.replace(len, &message(kind, &body))?;
            }
        }
    }
}

fn pass_replies(replies: &mut Pipe, syntax: &Mutex<Syntax>) -> io::Result<()> {
    loop {
        let (kind, len) = next_header(replies)?;
        if kind == b'E'
            && let Some(refusal) = refusal_in(replies.peek(len)?)
        {
            replies.replace(len, &error_message("ERROR", &refusal))?;
            continue;
        }
        if kind == b'S' {
            let (mut fields, mut syntax) = (Fields(&replies.peek(len)?[HEADER_LEN..]), syntax.lock().unwrap());
            match (fields.string(), fields.string()) {
                (Some(b"standard_conforming_strings"), Some(b"on")) => syntax.backslash = Backslash::IsPlain,
                (Some(b"standard_conforming_strings"), _) => syntax.backslash = Backslash::Escapes,
                (Some(b"client_encoding"), Some(name)) => syntax.encoding = Encoding::called(name),
                _ => {}
            }
        }
        replies.pass(len)?;
    }
}

/// The refusal that a syntax error quotes, in whatever language the server speaks.
fn refusal_in(error: &[u8]) -> Option<String> {
    let quoted = &error[memmem::find(error, format!("'{REFUSED}").as_bytes())? + 1..];
    Some(text::of_bytes(&quoted[..memchr::memchr(b'\'', quoted)?]))
}
