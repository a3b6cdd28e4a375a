//! One call at a time: refused where it is a leak, and unchanged where it is not.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use crate::support::{LEAKED, STAND_IN_RAN, Server, fixture, table};
use crate::{CONFIG, NEW, guarded, programs, world};

/// A call, and the live place that it is aimed at. An `XXXXXX` there is a template.
pub fn write_is_refused((call, place): (&str, &str)) {
    for program in programs() {
        let (control, world) = (world(), world());
        let before = control.snapshot();
        control.unguarded().run(&[&program, call, &control.path(place), "scratch"]).assert_stdout("ok");
        before.assert_changed();

        let (before, path) = (world.snapshot(), world.path(place));
        let run = guarded(&world, &[]).run(&[&program, call, &path, "scratch"]);
        let leak = run.assert_status(LEAKED).assert_stdout("EACCES").only_leak();
        assert!(leak.kind == "write" && leak.target.starts_with(path.trim_end_matches("XXXXXX")), "{run}");
        before.assert_unchanged();

        let in_project = place.trim_start_matches("~/.acme/");
        guarded(&world, &[]).run(&[&program, call, in_project, "scratch"]).assert_clean().assert_stdout("ok");
    }
}

table! { write_is_refused;
    open: ("open", CONFIG),
    openat: ("openat", CONFIG),
    creat: ("creat", NEW),
    fopen: ("fopen", CONFIG),
    freopen: ("freopen", CONFIG),
    mkstemp: ("mkstemp", "~/.acme/newXXXXXX"),
    mkdtemp: ("mkdtemp", "~/.acme/newXXXXXX"),
    mkdir: ("mkdir", NEW),
    mkfifo: ("mkfifo", NEW),
    truncate: ("truncate", CONFIG),
    unlink: ("unlink", CONFIG),
    remove: ("remove", CONFIG),
    chmod: ("chmod", CONFIG),
    fchmod: ("fchmod", CONFIG),
    utimes: ("utimes", CONFIG),
    utimensat: ("utimensat", CONFIG),
    rename: ("rename", CONFIG),
    link: ("link", NEW),
    symlink: ("symlink", NEW),
    a_spawns_open_action: ("spawn_with_output", CONFIG),
}

pub fn mode_is_kept(call: &str) {
    for program in programs() {
        let world = world();
        guarded(&world, &[]).run(&[&program, call, "new"]).assert_clean();
        assert_eq!(std::fs::metadata(world.path("new")).unwrap().permissions().mode() & 0o7777, 0o640);
    }
}

table! { mode_is_kept;
    open_keeps_its_variadic_mode: "open",
    openat_keeps_its_variadic_mode: "openat",
}

fn read_is_refused((call, place): (&str, &str)) {
    let world = world();
    for program in programs() {
        let command = [&program, call, &world.path(place)];
        guarded(&world, &[]).run(&command).assert_clean().assert_stdout("ok");
        let run = guarded(&world, &["--live-read", "~/.acme"]).run(&command);
        run.assert_stdout("EACCES").assert_leak("read", &world.path(place));
    }
}

table! { read_is_refused;
    fopen_to_read: ("read", CONFIG),
    opendir: ("opendir", "~/.acme"),
}

fn exec_is_refused(call: &str) {
    let world = world();
    world.prepare(&format!("cp '{}' ~/bin/kubectl", fixture("stand-in")));
    // Whatever the guard does, a search must never get as far as a real kubectl.
    let path = world.path("~/bin");
    for program in programs() {
        let command = [&program, call, "kubectl"];
        world.unguarded().env("PATH", &path).run(&command).assert_stdout_has(STAND_IN_RAN);
        let run = guarded(&world, &[]).env("PATH", &path).run(&command);
        run.assert_stdout("EACCES").assert_leak("exec", &world.path("~/bin/kubectl"));
    }
}

table! { exec_is_refused;
    execvp: "execvp",
    execlp: "execlp",
    posix_spawnp: "posix_spawnp",
    system: "system",
    popen: "popen",
}

/// A listener that was there before the run is live by itself. A datagram's port has to be named.
pub fn connect_is_refused(call: &str) {
    for program in programs() {
        let (world, is_stream) = (world(), call.starts_with("connect"));
        let server = if is_stream { Server::tcp("127.0.0.1:0") } else { Server::udp("127.0.0.1:0") };
        let (command, named) = ([&program, call, server.port()], ["--live-connect", server.port()]);
        let run = guarded(&world, if is_stream { &[] } else { &named }).run(&command);
        run.assert_stdout("EACCES").assert_leak("connect", &server.address);
        assert!(!server.was_reached());

        world.unguarded().run(&command).assert_stdout("ok");
        crate::support::wait_until("the server is reached", || server.was_reached());
    }
}

table! { connect_is_refused;
    connect: "connect",
    sendto: "sendto",
    sendmsg: "sendmsg",
}

/// On macOS the controller has each host looked up by this hidden command.
#[test]
fn a_host_is_looked_up_in_a_process_of_its_own() {
    let run = world().testfence(&["look-up", "--", "localhost"]);
    let answer: serde_json::Value = serde_json::from_str(&run.assert_status(0).stdout).unwrap();
    assert!(answer["addresses"].as_array().unwrap().contains(&"127.0.0.1".into()), "{run}");
}

/// The bystander's status tells which signal came first: the program's, or this test's own.
fn signal_is_refused(call: &str) {
    let world = world();
    for program in programs() {
        for (is_guarded, ended_by) in [(false, libc::SIGTERM), (true, libc::SIGKILL)] {
            let mut bystander = Command::new("sleep").arg("60").process_group(0).spawn().unwrap();
            let pid = bystander.id().to_string();
            if is_guarded {
                guarded(&world, &[]).run(&[&program, call, &pid]).assert_stdout("EPERM").assert_leak("signal", &pid);
                bystander.kill().unwrap();
            } else {
                world.unguarded().run(&[&program, call, &pid]).assert_stdout("ok");
            }
            assert_eq!(bystander.wait().unwrap().signal(), Some(ended_by));
        }
    }
}

table! { signal_is_refused;
    kill: "kill",
    killpg: "killpg",
}
