//! On a terminal, the command behaves as if testfence were not there.

use crate::support::{LEAKED, Report, Terminal, World, fixture};

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";

fn start_interactive_program(world: &World) -> Terminal {
    let mut terminal = Terminal::open(world);
    terminal.enter(&format!("$FENCE -- python3 '{}'", fixture("python/interactive.py")));
    terminal.expect("ready: True");
    terminal
}

#[test]
fn the_command_has_the_terminal_and_its_input() {
    let world = World::new();
    let mut terminal = start_interactive_program(&world);
    terminal.enter("hello").expect("heard hello");
    terminal.enter("quit").expect("testfence: no leaks").expect_status(0);
}

#[test]
fn the_command_can_write_to_dev_tty() {
    let world = World::new();
    let mut terminal = Terminal::open(&world);
    terminal.enter("$FENCE -- sh -c 'echo $((6 * 7)) > /dev/tty; touch ~/.acme; true'");
    terminal.expect("42").expect_status(LEAKED);
}

#[test]
fn ctrl_c_reaches_the_command_once_and_need_not_end_it() {
    let world = World::new();
    let mut terminal = start_interactive_program(&world);
    terminal.press(CTRL_C).expect("interrupted");
    terminal.enter("one").expect("heard one");
    terminal.enter("two").expect("heard two after 1 interrupts");
    terminal.enter("quit").expect_status(0);
}

#[test]
fn ctrl_c_still_leaves_a_report() {
    let world = World::new();
    let mut terminal = Terminal::open(&world);
    terminal.enter("$FENCE --json report.json -- sh -c 'touch ~/.acme; exec cat -n'");
    terminal.enter("line").expect("1\tline");
    terminal.press(CTRL_C).expect("1 leak").expect_status(130);
    assert_eq!(Report::parse(&world.read("report.json")).leaks.len(), 1);
}

#[test]
fn ctrl_c_ends_a_loop_in_the_shell_and_in_a_script() {
    let world = World::new();
    let repeat = "for i in 1 2 3; do $FENCE -- cat -n; touch went-on; done";
    for line in [repeat.to_owned(), format!("bash -c '{repeat}'")] {
        let mut terminal = Terminal::open(&world);
        terminal.enter(&line).enter("line").expect("1\tline");
        terminal.press(CTRL_C).expect("testfence: no leaks").expect_status(130);
        assert!(!world.exists("went-on"));
    }
}

#[test]
fn ctrl_z_suspends_the_run_and_fg_resumes_it() {
    let world = World::new();
    let mut terminal = start_interactive_program(&world);
    terminal.press(CTRL_Z).expect("Stopped").expect_status(148);
    terminal.enter("fg").expect("interactive.py");
    terminal.enter("hello").expect("heard hello");
    terminal.enter("quit").expect_status(0);
}

#[test]
fn a_run_in_the_background_leaves_the_terminal_to_the_shell() {
    let world = World::new();
    let mut terminal = Terminal::open(&world);
    terminal.enter("$FENCE -- sh -c 'touch ~/.acme; true' & wait $!").expect_status(LEAKED);
}

#[test]
fn no_color_takes_the_colour_out_of_a_report_on_a_terminal() {
    let world = World::new();
    let mut terminal = Terminal::open(&world);
    terminal.enter("TERM=xterm $FENCE -- touch ~/.acme").expect("leak:\x1b[0m (under").expect_prompt();
    terminal
        .enter("TERM=xterm NO_COLOR=1 $FENCE -- touch ~/.acme")
        .expect("\nleak: (under no known test runner)\r\n  write    ~/");
    terminal.expect("testfence: 1 leak under no known test runner");
}
