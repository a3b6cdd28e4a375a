//! The guard holds, and harms nothing, wherever a program makes its call from.

use crate::support::{AS_NOBODY, Build, LANES, World, compile, in_namespaces, table, with_two_users};

/// `command PATH` must create an allowed path, and be refused a live one, on these lanes.
#[track_caller]
fn assert_guarded(world: &World, lanes: &[&str], command: &[&str]) {
    let live = world.path("~/.acme");
    for lanes in lanes {
        let launch = world.guarded(&["--lanes", lanes]);
        let allowed = world.path(lanes);
        launch.run(&[command, &[&allowed]].concat()).assert_clean().assert_stdout_has("ok\n");
        assert!(world.exists(&allowed));

        launch.assert_refuses(&live, &[command, &[&live]].concat()).assert_stdout_has("EACCES\n");
    }
    world.unguarded().assert_makes(&live, &[command, &[&live]].concat());
}

fn from_a_corner(corner: &str) {
    assert_guarded(&World::new(), &LANES, &[&compile("corners", Build::Dynamic), corner]);
}

table! { from_a_corner;
    after_closing_every_descriptor: "closed_descriptors",
    after_clearing_its_own_environment: "cleared_environment",
    in_a_child_of_vfork: "vfork_child",
    in_a_signal_handler_on_a_small_stack: "signal_handler",
    on_the_smallest_thread: "small_thread",
    after_forking_among_threads: "fork_among_threads",
    before_any_constructor: "before_constructors",
}

fn under(wrapper: &[&str]) {
    let create = compile("create", Build::Dynamic);
    assert_guarded(&World::new(), &LANES, &[wrapper, &[&create]].concat());
}

table! { under;
    under_an_empty_environment: &["env", "-i"],
    under_an_empty_environment_twice: &["env", "-i", "/bin/sh", "-c", r#"/usr/bin/env -i "$@""#, "sh"],
    with_ld_preload_removed: &["env", "-u", "LD_PRELOAD"],
    with_ld_preload_emptied: &["env", "LD_PRELOAD="],
    under_gdb: &["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "run", "--args"],
    under_strace: &["strace", "-f", "-o", "trace"],
    under_valgrind: &["valgrind", "--quiet", "--error-exitcode=9"],
    under_fakeroot: &["fakeroot"],
    under_eatmydata: &["eatmydata"],
    under_jemalloc: &["env", "LD_PRELOAD=libjemalloc.so.2"],
    in_its_own_user_namespace: &["unshare", "--map-root-user"],
    in_its_own_network_namespace: &["unshare", "--map-root-user", "--net"],
    in_its_own_pid_namespace: &["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"],
}

fn built(build: Build) {
    assert_guarded(&World::new(), &LANES, &[&compile("create", build)]);
}

table! { built;
    in_a_program_built_with_musl: Build::Musl,
    in_a_program_built_with_address_sanitizer: Build::AddressSanitizer,
}

#[test]
fn beside_a_childs_own_preloaded_library() {
    let world = World::new();
    let preload = format!("LD_PRELOAD={}", compile("announce", Build::SharedLibrary));
    let command = ["env", &preload, &compile("create", Build::Dynamic)];
    assert_guarded(&world, &LANES, &command);
    let run = world.guarded(&[]).run(&[&command[..], &["file"]].concat());
    run.assert_clean().assert_stderr_has("preloaded");
}

#[test]
fn beside_a_library_that_was_preloaded_before_the_run() {
    let world = World::new();
    let launch = world.guarded(&["--lanes", "shim"]).env("LD_PRELOAD", "libjemalloc.so.2");
    launch.assert_stops("~/.acme", &["sh", "-c", "grep -q jemalloc /proc/self/maps && touch ~/.acme"]);
}

#[test]
fn after_dropping_to_another_user() {
    with_two_users(|| {
        let world = World::new();
        let create = world.install(&compile("create", Build::Dynamic), "$TMPDIR/create");
        world.give_to_nobody();
        assert_guarded(&world, &LANES, &[&AS_NOBODY[..], &[&create]].concat());
    });
}

#[test]
fn for_a_user_who_is_not_root() {
    with_two_users(|| {
        let world = World::new();
        for lanes in LANES {
            let launch = world.guarded_as_nobody(&["--lanes", lanes]);
            launch.assert_live("~/.acme");
            launch.assert_writable("file");
        }
    });
}

#[test]
fn where_tmpdir_is_noexec_and_has_a_space_in_its_name() {
    in_namespaces(|| {
        let world = World::new();
        world.mkdir("$WORLD/my temp");
        world.prepare(r#"mount -t tmpfs -o noexec tmpfs "$WORLD/my temp""#);
        let launch = world.guarded(&["--lanes", "shim"]);
        launch.env("TMPDIR", &world.path("$WORLD/my temp")).assert_live("~/.acme");
        world.prepare(r#"umount "$WORLD/my temp""#);
    });
}

#[test]
fn where_var_tmp_is_noexec() {
    in_namespaces(|| {
        let world = World::new();
        world.prepare("mount -t tmpfs -o noexec tmpfs /var/tmp");
        world.guarded(&["--lanes", "shim"]).assert_live("~/.acme");
    });
}
