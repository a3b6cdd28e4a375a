//! An interactive shell on a pseudo-terminal, driven as a person would.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;

use rustix::fs::{Mode, OFlags, fcntl_setfl, open};
use rustix::process::ioctl_tiocsctty;
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};

use super::wait::{DEADLINE, poll};
use super::{TESTFENCE, World};

/// Bash with job control, in which `$FENCE` is testfence. Dropping it hangs up.
pub struct Terminal {
    shell: Child,
    master: File,
    screen: String,
    seen: usize,
}

const CLOSE_ON_EXEC: OpenptFlags = OpenptFlags::from_bits_retain(libc::O_CLOEXEC as _);

impl Terminal {
    pub fn open(world: &World) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | CLOSE_ON_EXEC).unwrap();
        unlockpt(&master).unwrap();
        fcntl_setfl(&master, OFlags::NONBLOCK).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = open(ptsname(&master, []).unwrap(), flags, Mode::empty()).unwrap();

        let launch = world.unguarded().env("FENCE", TESTFENCE).env("PS1", "prompt> ");
        let bash = ["bash", "--norc", "--noediting", "+o", "history", "-i"].map(String::from);
        let mut command = launch.env("TERM", "dumb").command(&bash);
        command.stdin(slave.try_clone().unwrap());
        command.stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(|| Ok(ioctl_tiocsctty(rustix::stdio::stdin())?)) };

        let shell = command.spawn().unwrap();
        let mut terminal = Self { shell, master: master.into(), screen: String::new(), seen: 0 };
        terminal.expect_prompt();
        terminal
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn enter(&mut self, line: &str) -> &mut Self {
        self.press(line).press("\n")
    }

    /// Waits until `text` shows, after whatever was last expected.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let shown = poll(DEADLINE / 4, || {
            let mut bytes = Vec::new();
            // This ends with an error once there is no more to read for now.
            let _ = self.master.read_to_end(&mut bytes);
            self.screen.push_str(&String::from_utf8_lossy(&bytes));
            self.screen[self.seen..].contains(text)
        });
        assert!(shown, "{text:?} never showed on the terminal:\n{}", self.screen);
        self.seen += self.screen[self.seen..].find(text).unwrap() + text.len();
        self
    }

    #[track_caller]
    pub fn expect_prompt(&mut self) -> &mut Self {
        self.expect("prompt> ")
    }

    /// Waits for the last command to end, and checks its exit status.
    #[track_caller]
    pub fn expect_status(&mut self, status: i32) -> &mut Self {
        self.expect_prompt().enter("echo status=$?.");
        self.expect(&format!("status={status}.")).expect_prompt()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
