//! Through a bind mount, the verdict is on the file that the kernel really reaches.

use crate::support::kernel::{lanes_here, with_own_mounts};
use crate::support::{LANES, Launch, World, in_namespaces, table, tool};

/// Before the run, `source` is bound onto `mount_point`. Inside it, bubblewrap shows that folder at a third place.
/// `live` is the name under which a new file there is a leak, if it is one.
fn is_judged_through_bubblewrap((source, mount_point, live): (&str, &str, Option<&str>)) {
    tool("bwrap");
    in_namespaces(|| {
        let world = World::new();
        world.mkdir("$WORLD/view");
        let (source, mount_point) = (world.path(source), world.path(mount_point));
        let bind = r#"mkdir -p "$1" "$2" && cp -a "$2/." "$1" && mount --bind "$1" "$2""#;
        world.unguarded().run(&["sh", "-c", bind, "sh", &source, &mount_point]).assert_status(0);

        let (view, file) = (world.path("$WORLD/view"), format!("{source}/new"));
        let command = ["bwrap", "--dev-bind", "/", "/", "--bind", &mount_point, &view, "mkdir", &format!("{view}/new")];
        for lanes in ["kernel", "both"] {
            let run = world.guarded(&["--lanes", lanes]).run(&command);
            assert_eq!(world.exists(&file), live.is_none(), "{run}");
            match live {
                Some(name) => _ = run.assert_blocked("write", &world.path(name)),
                None => _ = run.assert_clean(),
            }
            let _ = std::fs::remove_dir(&file);
        }
        world.unguarded().run(&command).assert_status(0);
        assert!(world.exists(&file));
        world.unguarded().current_dir("/").run(&["umount", "--lazy", &mount_point]).assert_status(0);
    });
}

table! { is_judged_through_bubblewrap;
    a_project_bound_from_the_home_is_still_the_project: ("~/volumes/project", ".", None),
    a_project_bound_from_an_oddly_named_folder_is_still_the_project: ("~/a b\tc\\d", ".", None),
    a_temp_directory_bound_from_the_home_is_still_one: ("~/volumes/tmp", "$TMPDIR", None),
    a_home_bound_from_a_temp_directory_is_still_live: ("$TMPDIR/volumes/home", "~", Some("~/new")),
}

/// `script` mounts the folder `$1`, or the file `config` in it, at an allowed place, and writes "new" to that file there.
fn is_traced_to_its_source(script: &str) {
    with_own_mounts(|| {
        let world = World::new();
        world.write("view/config", "");
        world.mkdir("view/shown");
        let clean_up = "for place in view/* /dev/shm/root/shown; do umount --lazy $place; done 2> /dev/null; true";
        let write = |launch: &Launch, folder: &str| {
            let file = format!("{folder}/config");
            world.write(&file, "old\n");
            let run = launch.run(&["sh", "-c", script, "sh", &world.path(folder)]);
            world.prepare(clean_up);
            (run, world.read(&file))
        };
        for lanes in lanes_here(&LANES) {
            let launch = world.guarded(&["--lanes", lanes]);
            let (run, content) = write(&launch, "~/.acme");
            run.assert_blocked("write", &world.path("~/.acme/config"));
            assert_eq!(content, "old\n", "{run}");

            let (run, content) = write(&launch, "$TMPDIR/acme");
            run.assert_clean();
            assert_eq!(content, "new\n", "{run}");
        }
        let (control, content) = write(&world.unguarded(), "~/.acme");
        assert_eq!(content, "new\n", "{control}");
    });
}

table! { is_traced_to_its_source;
    a_folder_that_the_run_binds: r#"mount --bind "$1" view/shown && echo new > view/shown/config"#,
    a_file_that_the_run_binds: r#"mount --bind "$1/config" view/config && echo new > view/config"#,
    a_folder_that_a_sandbox_inherits: r#"mount --bind "$1" view/shown && unshare -m sh -c 'echo new > view/shown/config'"#,
    a_file_that_a_sandbox_binds: r#"unshare -m sh -c 'mount --bind "$0/config" view/config && echo new > view/config' "$1""#,
    a_folder_bound_below_a_new_root: CHROOT,
    a_folder_bound_below_a_sandboxs_new_root: &format!(r#"unshare -m sh -c '{CHROOT}' sh "$1""#),
}

/// The new root shows the real `/usr`, so it must not be in the world, which is removed with all that is below it.
/// This `/dev/shm` is the test's own, and goes with its namespaces.
const CHROOT: &str = r#"mkdir -p /dev/shm/root && cd /dev/shm/root && mkdir -p usr var/tmp shown &&
    ln -sf usr/bin usr/lib usr/lib64 . && mount --bind -o ro /usr usr && mount --bind /var/tmp var/tmp &&
    mount --bind "$1" shown && unshare --root . sh -c "echo new > /shown/config""#;

#[test]
fn a_mount_that_the_run_moves_keeps_its_name() {
    in_namespaces(|| {
        let world = World::new();
        world.prepare("mkdir view ~/disk && mount -t tmpfs tmpfs ~/disk");
        let script = "mount -n --move ~/disk view; touch view/new; mount -n --move view ~/disk";
        for lanes in LANES {
            world.guarded(&["--lanes", lanes]).assert_stops("~/disk/new", &["sh", "-c", script]);
        }
        world.prepare("umount ~/disk");
    });
}

#[test]
fn a_file_system_that_only_a_sandbox_has_is_the_runs_own() {
    in_namespaces(|| {
        let world = World::new();
        let script = "mount -t tmpfs tmpfs ~ && echo new > ~/.acme && cat ~/.acme";
        for lanes in LANES {
            let run = world.guarded(&["--lanes", lanes]).run(&["unshare", "-m", "sh", "-c", script]);
            run.assert_clean().assert_stdout("new");
        }
        assert!(!world.exists("~/.acme"));
    });
}
