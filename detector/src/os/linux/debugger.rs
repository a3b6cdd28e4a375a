//! A debugger follows one process, and under testfence the runner would be another.

use crate::files::{File, Path};

const DEBUGGERS: [&str; 4] = ["gdb", "gdbserver", "lldb-server", "dlv"];

/// The debugger that traces this process. A tracer such as strace, which can follow children, does not count.
#[inline(never)]
pub fn attached() -> Option<&'static str> {
    let (mut status, mut name) = ([0; 512], [0; 16]);
    let len = File::open(c"/proc/self/status")?.read_at(0, &mut status);
    let tracer = status.get(..len)?.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"TracerPid:\t"))?;
    File::open(Path::new().set(&[b"/proc/", tracer, b"/comm"])?.as_c_str())?.read_at(0, &mut name);
    // Some have a version or a target in their name, as in `lldb-server-14`.
    DEBUGGERS.into_iter().find(|known| matches!(name.strip_prefix(known.as_bytes()), Some([b'\n' | b'-', ..])))
}
