//! The round trip to a run's controller.

use core::arch::asm;

use postcard::ser_flavors::Flavor;
use testfence_policy::call::{At, Call};
use testfence_policy::wire::{Context, MAX_REPLY_LEN, Question, Registers, Reply, Request, SOCKET_FILE};

use crate::buffer::{Buffer, PathBuffer};
use crate::os::{self, Descriptor, DescriptorTable, Errno};
use crate::runs::Run;
use crate::test_names::{PYTEST_CURRENT_TEST, TESTFENCE_TEST, Value};

pub enum Answer {
    Reply(Reply),
    File(Descriptor),
}

/// Asks the controller whether a call may go ahead. Returns `None` if the controller can't be reached.
#[cold]
#[inline(never)]
pub fn for_verdict(run: &Run, call: &Call) -> Option<Answer> {
    let (mut first, mut second) = (PathBuffer::new(), PathBuffer::new());
    let [one, other] = call.paths();
    let (test, pytest_test) = (TESTFENCE_TEST.get(), PYTEST_CURRENT_TEST.get());
    let context = Context {
        bases: [base_directory(one, &mut first), base_directory(other, &mut second)],
        test: test.as_ref().map(Value::bytes).unwrap_or_default(),
        pytest_test: pytest_test.as_ref().map(Value::bytes).unwrap_or_default(),
        registers: Some(registers()),
    };
    send(run, &Question::Call(*call, context))
}

/// Reads the registers of the function that this is inlined into. The controller unwinds the stack from them,
/// so that function must not return before the reply has come.
#[inline(always)]
fn registers() -> Registers {
    let (pc, sp, fp);
    // SAFETY: this only copies registers. The outputs are named so that none is the frame pointer.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", out("rax") pc, out("rcx") sp, out("rdx") fp);
        #[cfg(target_arch = "aarch64")]
        asm!("mov x9, sp", "mov x10, x29", "adr x11, .", out("x9") sp, out("x10") fp, out("x11") pc);
    }
    Registers { pc, sp, fp }
}

/// The directory that a relative path starts from. It is empty if there is none, or if it is unknown.
fn base_directory<'a>(at: Option<At>, buffer: &'a mut PathBuffer) -> &'a [u8] {
    match at {
        Some(at) if !at.is_absolute() && os::path_of(at.dir, buffer).is_some() => buffer.bytes(),
        _ => b"",
    }
}

/// Sends a question and waits for the answer, even if the process is out of descriptors.
pub fn send(run: &Run, question: &Question) -> Option<Answer> {
    let (ids, mut answer) = (os::ids(), None);
    let table = os::with_spare_descriptors(&mut || {
        answer = Some(round_trip(run, ids, question)?);
        Ok(())
    });
    match answer? {
        Answer::File(file) if table == DescriptorTable::Temporary => {
            file.release();
            Some(Answer::Reply(Reply::Fail(libc::EMFILE)))
        }
        answer => Some(answer),
    }
}

pub fn round_trip(run: &Run, (pid, tid): (i32, i32), question: &Question) -> Result<Answer, Errno> {
    const BAD_FRAME: Errno = Errno(libc::EPROTO);
    let mut path = Buffer::new();
    run.file_path(SOCKET_FILE, &mut path).ok_or(Errno(libc::ENAMETOOLONG))?;
    let socket = os::connect(path.bytes())?;

    let request = Request { pid, tid, question: *question };
    // The request is encoded twice: first to learn its length, and then to send it. Using one writer for both
    // keeps a second copy of the encoder out of the library.
    let mut len = 0_u32;
    for socket in [None, Some(&socket)] {
        let mut frame = FrameWriter { socket, pending: Buffer::new(), len: 0 };
        frame.pending.push(&len.to_le_bytes());
        len = postcard::serialize_with_flavor(&request, frame).or(Err(BAD_FRAME))?;
    }

    let mut reply = [0; MAX_REPLY_LEN];
    loop {
        let (len, file) = socket.receive(&mut reply)?;
        match (postcard::from_bytes(reply.get(..len).ok_or(BAD_FRAME)?).or(Err(BAD_FRAME))?, question) {
            (Reply::File, _) => return file.map(Answer::File).ok_or(Errno(libc::EMFILE)),
            (Reply::SendSocket, &Question::Call(Call::Socket(_, connecting, _), _)) => {
                if let Err(Errno(errno)) = socket.send_descriptor(connecting) {
                    return Ok(Answer::Reply(Reply::Fail(errno)));
                }
            }
            #[cfg(target_os = "linux")]
            (Reply::AllowReading, _) => {
                os::allow_reading_by_peer(&socket);
                socket.send_all(&[0])?;
            }
            (reply, _) => return Ok(Answer::Reply(reply)),
        }
    }
}

/// Sends a frame in small pieces, so that long paths need no room on the stack.
struct FrameWriter<'a> {
    socket: Option<&'a Descriptor>,
    pending: Buffer<384>,
    len: u32,
}

impl FrameWriter<'_> {
    fn flush(&mut self) -> postcard::Result<()> {
        let sent = self.socket.map_or(Ok(()), |socket| socket.send_all(self.pending.bytes()));
        self.pending.truncate(0);
        sent.or(Err(postcard::Error::SerializeBufferFull))
    }
}

impl Flavor for FrameWriter<'_> {
    type Output = u32;

    #[inline(never)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.len += 1;
        while self.pending.push(&[byte]).is_none() {
            self.flush()?;
        }
        Ok(())
    }

    fn finalize(mut self) -> postcard::Result<u32> {
        self.flush().map(|()| self.len)
    }
}
