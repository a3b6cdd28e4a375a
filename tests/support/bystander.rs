//! A process outside the run, which shows whether it was signalled.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::{fs, mem, ptr};

/// Leads a process group of its own. It blocks all signals, so any that it gets stay pending.
pub struct Bystander(Child);

impl Bystander {
    pub fn start() -> Self {
        Self::with_title("sleep")
    }

    /// One whose first word, as `ps` shows it, is all of `title`.
    pub fn with_title(title: &str) -> Self {
        let mut command = Command::new("sleep");
        command.arg0(title).arg("600").process_group(0);
        // SAFETY: both calls are async-signal-safe, and all zeroes is a valid signal set.
        unsafe {
            command.pre_exec(|| {
                let mut all = mem::zeroed();
                libc::sigfillset(&mut all);
                libc::sigprocmask(libc::SIG_BLOCK, &all, ptr::null_mut());
                Ok(())
            })
        };
        Self(command.spawn().unwrap())
    }

    pub fn pid(&self) -> String {
        self.0.id().to_string()
    }

    pub fn was_signalled(&self) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        status
            .lines()
            .filter_map(|line| line.split_once("Pnd:\t"))
            .any(|(_, pending)| pending.chars().any(|digit| digit != '0'))
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
