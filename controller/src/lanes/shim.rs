//! The shim lane: the run's socket.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;

use crossbeam_channel::Sender;
use testfence_policy::wire::{self, MAX_REQUEST_LEN, Question, Reply, Request};

use crate::error::{Context, Result};
use crate::guard::Guard;
use crate::model::{Answer, Caller, Ending};
use crate::os::{self, pool};

/// `stops` gets the connection of each `testfence stop`, if that is how this run ends.
pub fn serve(socket: UnixListener, guard: Arc<Guard>, stops: Option<Sender<UnixStream>>) -> Result<()> {
    let accept = move || pool::patiently(|| socket.accept()).0;
    let handle = move |connection| {
        converse(connection, &guard, stops.as_ref());
    };
    pool::serve(accept, handle).context("start a thread")
}

/// Whatever goes wrong drops this one connection.
fn converse(mut connection: UnixStream, guard: &Guard, stops: Option<&Sender<UnixStream>>) -> Option<()> {
    let (pid, user) = os::peer(&connection)?;
    let is_owner = user == rustix::process::geteuid().as_raw();
    if !is_owner && !guard.members().has(pid) {
        return None;
    }
    let frame = read_frame(&mut connection)?;
    let Request { pid: inner_pid, tid, question } = postcard::from_bytes(&frame).ok()?;
    let tid = if inner_pid == pid { tid } else { os::thread_called(pid, tid).unwrap_or(pid) };
    let caller = |context| Caller::by_shim(pid, tid, context);
    let (reply, file) = match question {
        Question::Call(call, context) => match guard.decide(&caller(context), &call) {
            Answer::Proceed => (Reply::Go, None),
            Answer::Fail(errno) => (Reply::Fail(errno), None),
            Answer::Kill => (Reply::Die, None),
            Answer::File(file) => (Reply::File, Some(file)),
        },
        Question::Exit => match guard.at_exit(&caller(wire::Context::default())) {
            Some(Ending::Status(status)) => (Reply::Exit(status), None),
            Some(Ending::Killed) => (Reply::Die, None),
            None => (Reply::Go, None),
        },
        Question::Table => (Reply::File, Some(File::open(guard.files().table_path()).ok()?)),
        Question::Journal => (Reply::File, Some(guard.open_journal(&caller(wire::Context::default()))?)),
        Question::Stop => return stops.filter(|_| is_owner)?.send(connection).ok(),
    };
    send(&connection, reply, file.as_ref()).ok()
}

fn read_frame(connection: &mut UnixStream) -> Option<Vec<u8>> {
    let mut len = [0; 4];
    connection.read_exact(&mut len).ok()?;
    let len = Some(u32::from_le_bytes(len) as usize).filter(|&len| len <= MAX_REQUEST_LEN)?;
    let mut frame = vec![0; len];
    connection.read_exact(&mut frame).ok().map(|()| frame)
}

pub fn send(connection: &UnixStream, reply: Reply, file: Option<&File>) -> std::io::Result<()> {
    os::send_with(connection, &postcard::to_stdvec(&reply).map_err(std::io::Error::other)?, file.map(AsFd::as_fd))
}
