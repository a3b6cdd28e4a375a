//! The guard survives the system's own programs, which on macOS drop the variable that carries it.

use crate::support::{fixture, table};
use crate::{CONFIG, guarded, world};

/// `FILE` in a word stands for a live file, and `FIXTURES` for this module's.
fn leak_is_refused(words: &[&str]) {
    for is_guarded in [false, true] {
        let world = world();
        let (before, path) = (world.snapshot(), world.path(CONFIG));
        let fill = |word: &&str| word.replace("FILE", &path).replace("FIXTURES", &fixture("platforms"));
        let words: Vec<_> = words.iter().map(fill).collect();
        let command: Vec<_> = words.iter().map(String::as_str).collect();
        if is_guarded {
            let run = guarded(&world, &[]).run(&command);
            run.assert_leak("write", &path);
            assert!(run.report().unguarded.is_empty(), "{run}");
            before.assert_unchanged();
        } else {
            world.unguarded().run(&command).assert_status(0);
            before.assert_changed();
        }
    }
}

table! { leak_is_refused;
    in_the_system_shell: &["/bin/sh", "-c", "echo leak > FILE"],
    in_a_shell_within_a_shell: &["/bin/sh", "-c", "/bin/bash -c 'echo leak > FILE'"],
    behind_env: &["/usr/bin/env", "A=1", "sh", "-c", "echo leak > FILE"],
    in_a_cleared_environment: &["/usr/bin/env", "-i", "/bin/sh", "-c", "echo leak > FILE"],
    in_a_shell_script: &["FIXTURES/by-sh", "FILE"],
    in_a_script_that_env_starts: &["FIXTURES/by-env", "FILE"],
    in_a_childs_shell_script: &["/bin/sh", "-c", "'FIXTURES/by-sh' FILE; exit"],
    in_a_childs_script_that_env_starts: &["/bin/sh", "-c", "'FIXTURES/by-env' FILE; exit"],
    by_rm: &["/bin/sh", "-c", "rm -f FILE"],
    by_cp: &["/bin/sh", "-c", "cp scratch FILE"],
    by_mv: &["/bin/sh", "-c", "mv -f scratch FILE"],
    through_a_symlink: &["/bin/sh", "-c", "ln -s FILE link && echo leak > link"],
    by_a_relative_path: &["/bin/sh", "-c", "cd ~/.acme && echo leak > config"],
}

#[test]
fn a_script_gets_the_arguments_that_the_kernel_would_give_it() {
    let (world, script) = (world(), fixture("platforms/tell-arguments"));
    for command in [&[&script, "a b", ""][..], &["/usr/bin/env", &script, "a b", ""]] {
        guarded(&world, &[]).run(command).assert_clean().assert_stdout(&format!("{script}|a b||u"));
    }
}

#[test]
fn a_shells_own_descriptors_and_temp_files_are_no_leak() {
    let script = r#"echo a > /dev/null; echo b > /dev/fd/1 | cat; echo c | tee >(cat) > "$(mktemp)" | cat"#;
    guarded(&world(), &[]).run(&["/bin/bash", "-c", script]).assert_clean().assert_stdout("b\nc");
}
