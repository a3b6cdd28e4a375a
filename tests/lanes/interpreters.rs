//! The shim asks the controller about a script if a program in its `#!` chain has a live name.

use crate::support::{World, table, tool};

/// Whether running a script with this first line makes the shim connect to the run's socket.
fn asks(line: &str, lanes: &str) -> bool {
    let world = World::new();
    for place in ["~/bin/kubectl", "~/bin/harmless"] {
        world.install(&tool("true"), place);
    }
    world.symlink("~/bin/kubectl", "~/bin/k");
    world.symlink("~/bin/harmless", "~/bin/helm");
    world.symlink("~/bin/helm", "~/bin/h");
    for (script, line) in [("script", line), ("live-wrapper", "#!~/bin/kubectl\n"), ("wrapper", "#!~/bin/harmless\n")] {
        world.write(script, line.replace('~', &world.path("~")));
    }
    world.prepare("chmod +x script wrapper live-wrapper");
    world.unguarded().run(&["env", "./script"]).assert_status(0);
    world.guarded(&["--lanes", lanes]).run(&["strace", "-e", "trace=connect", "-o", "trace", "env", "./script"]);
    world.read("trace").contains("/socket\"")
}

fn check((line, expected): (&str, bool)) {
    for lanes in ["shim", "both"] {
        assert_eq!(asks(line, lanes), expected, "with --lanes {lanes}");
    }
}

table! { check;
    a_live_interpreter_is_asked_about: ("#!~/bin/kubectl\n", true),
    one_with_blanks_and_an_argument_is_asked_about: ("#! \t~/bin/kubectl apply\n", true),
    one_that_ends_in_a_nul_is_asked_about: ("#!~/bin/kubectl\0x\n", true),
    one_with_a_relative_path_is_asked_about: ("#!../../bin/kubectl\n", true),
    one_behind_a_symlink_is_asked_about: ("#!~/bin/k\n", true),
    a_live_symlink_on_the_way_is_asked_about: ("#!~/bin/h\n", true),
    one_behind_another_script_is_asked_about: ("#!./live-wrapper\n", true),
    a_harmless_interpreter_is_not_asked_about: ("#!~/bin/harmless kubectl\n", false),
    a_harmless_chain_is_not_asked_about: ("#!./wrapper\n", false),
}
