//! The shim, as a file: what it exports against what libc does, and what it needs.

use std::collections::BTreeSet;

use globset::Glob;

use crate::support::{World, fixture};

/// A function with one of these in its name may change a path, run a program or reach a peer.
const STEMS: [&str; 34] = [
    "open",
    "creat",
    "rename",
    "link",
    "mkdir",
    "rmdir",
    "mknod",
    "mkfifo",
    "chmod",
    "chown",
    "utime",
    "truncate",
    "xattr",
    "temp",
    "tmp",
    "exec",
    "spawn",
    "connect",
    "bind",
    "send",
    "kill",
    "sigqueue",
    "remove",
    "system",
    "mount",
    "root",
    "acct",
    "swap",
    "hostid",
    "pwdf",
    "wordexp",
    "login",
    "pututline",
    "syscall",
];

/// The public functions of a library, which a line of shell names.
fn functions(library: &str) -> BTreeSet<String> {
    let run = World::new().guarded(&[]).sh(&format!("nm --dynamic --defined-only {library}"));
    let lines = run.assert_clean().stdout.lines().filter(|line| !line.contains("GLIBC_PRIVATE"));
    let symbols = lines.filter_map(|line| line.split_once(' ')?.1.split_once(' '));
    let functions = symbols.filter(|(kind, _)| ["T", "W", "i"].contains(kind));
    functions.map(|(_, name)| name.split('@').next().unwrap().to_owned()).collect()
}

#[test]
fn each_libc_function_that_could_leak_has_a_hook_or_a_reason() {
    let (libc, hooked) = (functions("$(gcc -print-file-name=libc.so.6)"), functions("$LD_PRELOAD"));
    assert!(libc.contains("unlinkat") && hooked.contains("unlinkat"));
    let reasons: toml::Table = std::fs::read_to_string(fixture("unhooked.toml")).unwrap().parse().unwrap();
    let patterns = reasons.values().flat_map(|names| names.as_str().unwrap().split_whitespace());
    let excused: Vec<_> = patterns.map(|pattern| Glob::new(pattern).unwrap().compile_matcher()).collect();

    let suspects = libc.difference(&hooked).filter(|name| STEMS.iter().any(|stem| name.contains(stem)));
    let unexplained: Vec<_> = suspects.filter(|name| !excused.iter().any(|glob| glob.is_match(name))).collect();
    assert!(unexplained.is_empty(), "hook these, or give a reason in unhooked.toml: {unexplained:?}");
}

#[test]
fn the_shim_is_small_and_needs_only_libc() {
    let run = World::new().guarded(&[]).sh("stat -c %s $LD_PRELOAD; readelf --dynamic $LD_PRELOAD | grep NEEDED");
    let lines: Vec<_> = run.assert_clean().stdout.lines().collect();
    assert!(lines[0].parse::<u32>().unwrap() < 128 * 1024, "{run}");
    assert!(lines.len() == 2 && lines[1].contains("libc.so.6"), "{run}");
}
