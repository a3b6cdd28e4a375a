//! Starts a command in a world, guarded or not, and waits for it.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::wait::{DEADLINE, poll};
use super::{Outcome, TESTFENCE, World, tool};

/// How to start a command. One `Launch` can start any number of them.
#[derive(Clone)]
pub struct Launch<'a> {
    pub(super) world: &'a World,
    wrapper: Vec<String>,
    testfence: String,
    options: Option<Vec<String>>,
    variables: Vec<(String, Option<String>)>,
    folder: String,
    input: String,
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

impl<'a> Launch<'a> {
    pub(super) fn new(world: &'a World, options: Option<&[&str]>) -> Self {
        Self {
            world,
            wrapper: Vec::new(),
            testfence: TESTFENCE.to_owned(),
            options: options.map(owned),
            variables: Vec::new(),
            folder: world.path("."),
            input: String::new(),
        }
    }

    /// Adds options for testfence. An unguarded launch ignores them.
    pub fn options(mut self, more: &[&str]) -> Self {
        if let Some(options) = &mut self.options {
            options.extend(owned(more));
        }
        self
    }

    /// The same launch, with testfence left out.
    pub fn without_guard(self) -> Self {
        Self { options: None, ..self }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), Some(value.to_owned())));
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.variables.push((name.to_owned(), None));
        self
    }

    /// Sets the working directory to a place in the world.
    pub fn current_dir(mut self, place: &str) -> Self {
        self.folder = self.world.path(place);
        self
    }

    pub fn stdin(mut self, input: &str) -> Self {
        input.clone_into(&mut self.input);
        self
    }

    /// Puts a command, such as `setpriv …`, in front of testfence itself.
    pub fn under(mut self, wrapper: &[&str]) -> Self {
        self.wrapper.extend(owned(wrapper));
        self
    }

    /// Uses another copy of the testfence binary.
    pub fn binary(mut self, path: &str) -> Self {
        path.clone_into(&mut self.testfence);
        self
    }

    /// Runs a line of shell to its end.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Outcome {
        self.run(&["/bin/sh", "-c", script])
    }

    /// Runs a command to its end.
    #[track_caller]
    pub fn run(&self, command: &[&str]) -> Outcome {
        self.spawn(command).wait()
    }

    /// Starts a command in a session of its own, so that no signal to its group reaches the tests.
    #[track_caller]
    pub fn spawn(&self, command: &[&str]) -> Running {
        static LAUNCHES: AtomicUsize = AtomicUsize::new(0);
        let number = LAUNCHES.fetch_add(1, Ordering::Relaxed);
        let files = self.world.path(&format!("$WORLD/output/{number}"));

        let mut words = self.wrapper.clone();
        if let Some(options) = &self.options {
            words.extend(owned(&[&self.testfence, "--json", &format!("{files}.json")]));
            words.extend(options.iter().cloned());
            words.push("--".to_owned());
        }
        words.extend(owned(command));
        self.require(command[0]);
        self.require(&words[0]);

        // Files, not pipes: a daemon that keeps them open must not hold up the test.
        fs::write(format!("{files}.in"), &self.input).unwrap();
        let child = self
            .command(&words)
            .stdin(File::open(format!("{files}.in")).unwrap())
            .stdout(File::create(format!("{files}.out")).unwrap())
            .stderr(File::create(format!("{files}.err")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("can't start {words:?}: {error}"));
        Running { child, words, files }
    }

    pub(super) fn command(&self, words: &[String]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&self.folder);
        command.env_clear().envs(self.world.environment());
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // SAFETY: setsid and signal are async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                // A shell that started the tests in the background has left these ignored.
                for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                // rustix would panic under gVisor, whose `setsid` returns 0.
                if libc::setsid() < 0 { Err(std::io::Error::last_os_error()) } else { Ok(()) }
            })
        };
        command
    }

    /// Names a missing tool, which would otherwise show only as status 127.
    #[track_caller]
    fn require(&self, program: &str) {
        let own_path = self.variables.iter().any(|(name, _)| name == "PATH");
        if !own_path && !program.contains('/') && !self.world.exists(&format!("~/bin/{program}")) {
            tool(program);
        }
    }
}

/// A started command. Dropping it kills its process group.
pub struct Running {
    child: Child,
    words: Vec<String>,
    files: String,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Signals the process that was started, and none of its children.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the command to end. A hang fails the test.
    #[track_caller]
    pub fn wait(self) -> Outcome {
        self.wait_up_to(DEADLINE)
    }

    /// As [`Self::wait`], for a command that is slow even when all is well.
    #[track_caller]
    pub fn wait_up_to(mut self, deadline: Duration) -> Outcome {
        let ended = poll(deadline, || !self.is_running());
        self.kill();
        let status = self.child.wait().unwrap();
        let read = |extension| {
            let bytes = fs::read(format!("{}.{extension}", self.files)).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        let outcome = Outcome {
            command: self.words.clone(),
            status: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout: read("out").unwrap_or_default(),
            stderr: read("err").unwrap_or_default(),
            json: read("json"),
        };
        assert!(ended, "the command hung{outcome}");
        outcome
    }

    fn kill(&mut self) {
        // Until the child is reaped, the group's id can't have passed to anyone else.
        if self.is_running() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
        let _ = self.child.wait();
    }
}
