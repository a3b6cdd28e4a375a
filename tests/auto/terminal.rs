//! In a shell under `auto`, Ctrl-C and job control hold for runners and for other programs.

use crate::support::{Terminal, World, fixture, repository};

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";

fn shell_under_auto(world: &World) -> Terminal {
    let mut terminal = Terminal::open(world);
    terminal.enter("exec $FENCE auto -- bash --norc --noediting +o history -i").expect_prompt();
    terminal
}

#[test]
fn a_runner_can_be_interrupted_suspended_and_resumed() {
    let world = World::new();
    world.install(&fixture("python/interactive.py"), "pytest");
    let mut terminal = shell_under_auto(&world);
    terminal.enter("python3 pytest").expect("ready: True");
    terminal.press(CTRL_C).expect("interrupted");
    terminal.press(CTRL_Z).expect("Stopped").expect_status(148);
    terminal.enter("fg").expect("python3 pytest");
    terminal.enter("hello").expect("heard hello after 1 interrupts");
    terminal.enter("quit").expect("testfence: no leaks").expect_status(0);
}

#[test]
fn ctrl_c_ends_a_loop_of_runners_or_of_other_programs() {
    let world = World::new();
    world.install("/bin/cat", "~/bin/ctest");
    let mut terminal = shell_under_auto(&world);
    for program in ["cat", "ctest"] {
        terminal
            .enter(&format!("for i in 1 2 3; do {program} -n; touch went-on; done"))
            .enter("line")
            .expect("1\tline");
        terminal.press(CTRL_C).expect_status(130);
        assert!(!world.exists("went-on"));
    }
    terminal.enter("ctest /no/such/file").expect("testfence: no leaks").expect_status(1);
}

#[test]
fn the_manuals_lines_for_bashrc_keep_the_shells_own_arguments() {
    let world = World::with_testfence_on_path();
    let page = std::fs::read_to_string(repository("docs/always-on.md")).unwrap();
    let lines = page.split("```").find(|block| block.contains("$BASH")).unwrap();
    world.write("~/.bashrc", lines.trim_start_matches("sh"));
    world.write("~/other", ". ~/.bashrc; LATER=other");
    let path = format!("{}:/usr/bin:/bin", world.path("~/bin"));
    let start = |arguments: &str| {
        world.unguarded().env("PATH", &path).sh(&format!("bash {arguments} 'echo $TESTFENCE_AUTO $LATER'"))
    };
    start("-ic").assert_stdout("on");
    start("--rcfile ~/other -ic").assert_stdout("on other");
    world.write("~/.bash_profile", format!("PATH={path}; . ~/.bashrc; LATER=profile"));
    start("--login -ic").assert_stdout("on profile");

    // A testfence that can't start must not lock its user out.
    world.prepare("rm ~/bin/testfence && ln -s /bin/false ~/bin/testfence");
    start("--rcfile ~/other -ic").assert_status(0).assert_stdout("other");
}
