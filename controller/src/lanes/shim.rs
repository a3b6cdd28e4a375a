//! The shim lane: the run's socket.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;

use crossbeam_channel::Sender;
use testfence_policy::wire::{self, MAX_REQUEST_LEN, Question, Reply, Request};

use super::consent;
use crate::error::{Context, Result};
use crate::gates::DatabaseGates;
use crate::guard::{Guard, catch_panic};
use crate::model::{Answer, Caller, Ending, GatedServer};
use crate::os::{self, pool};

/// `stops` gets the connection of each `testfence stop`, if that is how this run ends.
pub fn serve(socket: UnixListener, gates: Arc<DatabaseGates>, stops: Option<Sender<UnixStream>>) -> Result<()> {
    let guard = gates.guard().clone();
    if stops.is_some() {
        consent::want_from_each_program(guard.files().directory()).context("write the run's files")?;
    }
    let accepting = guard.clone();
    let next = move || {
        let accepted = pool::accept_or_close(&socket, UnixListener::accept);
        accepted.inspect_err(|cause| accepting.count_unjudged(cause)).ok().map(|(connection, _)| connection)
    };
    let handle = move |connection: UnixStream| match catch_panic(|| serve_one(&connection, &guard, &gates)) {
        Ok(Next::Close) => {}
        Ok(Next::Stop) => drop(stops.as_ref().map(|stops| stops.send(connection))),
        Err(error) if is_hang_up(&error) => {}
        // The shim takes a connection that closes with no reply for a refusal.
        Err(cause) => guard.count_unjudged(&cause),
    };
    pool::serve(super::most_threads(), next, handle).context("start a thread")
}

/// What becomes of a connection once its request has been read.
enum Next {
    Close,
    /// It is from `testfence stop`, which waits for the report.
    Stop,
}

fn is_hang_up(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, NotConnected, UnexpectedEof};
    [UnexpectedEof, BrokenPipe, ConnectionReset, NotConnected].contains(&error.kind())
}

fn serve_one(connection: &UnixStream, guard: &Guard, gates: &Arc<DatabaseGates>) -> io::Result<Next> {
    let (pid, user) = os::peer(connection)?;
    let is_owner = |user| user == rustix::process::geteuid().as_raw();
    let is_stranger = |pid, user| Ok::<_, io::Error>(!is_owner(user) && !guard.members().has(pid)?);
    if is_stranger(pid, user)? {
        return Ok(Next::Close);
    }
    let frame = read_frame(connection)?;
    let Some(Ok(Request { pid: inner_pid, tid, question })) = frame.as_deref().map(postcard::from_bytes) else {
        log::debug!("lane: process {pid} sent something that is no request, or is too long");
        return Ok(Next::Close);
    };
    // gVisor gives each end of a socket itself as its peer. There, only the request says who is asking.
    let (pid, user) = if pid == os::own_pid() {
        match os::credentials(inner_pid)? {
            Some(who) if !is_stranger(inner_pid, who.user)? => (inner_pid, who.user),
            _ => return Ok(Next::Close),
        }
    } else {
        (pid, user)
    };
    let tid = if inner_pid == pid { tid } else { os::thread_called(pid, tid)?.unwrap_or(pid) };
    let get_consent = || consent::get(connection, pid);
    let caller = |context| Caller::by_shim(pid, tid, context).with_consent_by(&get_consent);
    let (reply, file) = match question {
        Question::Call(call, context) => match guard.decide(&caller(context), &call) {
            Answer::Proceed => (Reply::Go, None),
            Answer::Done => (Reply::Done, None),
            Answer::Fail(errno) => (Reply::Fail(errno), None),
            Answer::Kill => (Reply::Die, None),
            Answer::File(file) => (Reply::File, Some(file)),
            Answer::Gate(server) => (connect_to_gate(connection, gates, &caller(context), &server)?, None),
        },
        Question::Exit => match guard.at_exit(&caller(wire::Context::default())) {
            Some(Ending::Status(status)) => (Reply::Exit(status), None),
            Some(Ending::Killed) => (Reply::Die, None),
            None => (Reply::Go, None),
        },
        // A process that gets neither of these does without, and asks about more.
        Question::Table => file_reply(guard.files().open_table()),
        Question::Journal => file_reply(guard.open_journal(&caller(wire::Context::default()))),
        Question::Introduce => {
            get_consent();
            (Reply::Go, None)
        }
        Question::Stop => return Ok(if is_owner(user) { Next::Stop } else { Next::Close }),
    };
    send(connection, reply, file.as_ref()).map(|()| Next::Close)
}

/// Asks the shim for the socket that it was to connect, and connects that to the server's gate.
fn connect_to_gate(
    connection: &UnixStream,
    gates: &Arc<DatabaseGates>,
    caller: &Caller,
    server: &GatedServer,
) -> io::Result<Reply> {
    send(connection, Reply::SendSocket, None)?;
    // A shim whose descriptor is not open sends nothing.
    let Some(socket) = os::receive_file(connection)? else { return Ok(Reply::Fail(libc::EBADF)) };
    Ok(match gates.connect(caller, server, &socket.into()) {
        Ok(()) => Reply::Done,
        Err(errno) => Reply::Fail(errno.raw_os_error()),
    })
}

fn file_reply(file: Option<File>) -> (Reply, Option<File>) {
    (if file.is_some() { Reply::File } else { Reply::Fail(libc::ENOENT) }, file)
}

/// `None` for a frame that is longer than the limit, of which nothing more is read.
fn read_frame(mut connection: &UnixStream) -> io::Result<Option<Vec<u8>>> {
    let mut len = [0; 4];
    connection.read_exact(&mut len)?;
    let len = u32::from_le_bytes(len) as usize;
    if len > MAX_REQUEST_LEN {
        return Ok(None);
    }
    let mut frame = vec![0; len];
    connection.read_exact(&mut frame).map(|()| Some(frame))
}

pub fn send(connection: &UnixStream, reply: Reply, file: Option<&File>) -> io::Result<()> {
    os::send_with(connection, &postcard::to_stdvec(&reply).map_err(io::Error::other)?, file.map(AsFd::as_fd))
}
