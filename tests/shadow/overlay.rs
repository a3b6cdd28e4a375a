//! Under the overlay, a program sees what it would see unguarded.

use super::{AS_ADA, changes, give_to_ada, shadowed};
use crate::support::{
    LANES, LEAKED, START_SCCACHE, Server, World, fixture, has_ended, in_namespaces, wait_until, with_two_users,
};

#[test]
fn renames_and_links_work_across_the_overlays_mounts() {
    let furnished = || {
        let world = World::new();
        world.copy_project("shadow-moves");
        for place in ["~/.acme/config", "~/.acme/old/deep/file", "~/.acme/full/file", "~/.npm/file"] {
            world.write(place, "precious");
        }
        world
    };
    let control = furnished().unguarded().run(&["python3", "moves.py"]);
    control.assert_status(0).assert_stdout_has("ENOTEMPTY\nEISDIR\nb precious");
    for lanes in LANES {
        let world = furnished();
        let run = shadowed(&world, "overlay").options(&["--lanes", lanes]).run(&["python3", "moves.py"]);
        run.assert_status(LEAKED).assert_stdout(control.stdout.trim_end());
        let expected = ["modified ~/.acme/config", "added ~/.acme/new/deep/file", "deleted ~/.acme/old/deep/file"];
        assert_eq!(changes(&run), expected);
        assert_eq!([world.read("~/.acme/config"), world.read("~/.acme/old/deep/file")], ["precious"; 2]);
    }
}

#[test]
fn a_rename_that_may_not_replace_does_not_and_one_of_the_projects_parent_leaves_the_project() {
    let world = World::new();
    world.write("~/.acme/config", "precious");
    world.write("own", "own");
    let move_parent = "import os; home = os.environ['HOME']; os.rename(home + '/code', home + '/moved')";
    let run = shadowed(&world, "overlay")
        .sh(&format!("mv -n own ~/.acme/config; cat ~/.acme/config; python3 -c \"{move_parent}\""));
    run.assert_stdout("precious").assert_stderr_has("Device or resource busy");
    assert_eq!(world.read("own"), "own");
}

#[test]
fn a_go_test_and_sqlite_read_back_what_they_wrote() {
    let world = World::new();
    world.copy_project("go-kubeconfig");
    world.write("~/.kube/config", "precious\n");
    let sql = format!("python3 {} ~/app.db", fixture("data/sql.py"));
    world.prepare(&format!("{sql} 'pragma journal_mode = wal' 'create table t (n)' 'insert into t values (1)'"));
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache");
    world
        .unguarded()
        .env("GOCACHE", cache)
        .env("CGO_ENABLED", "0")
        .sh("go test -vet=off -c -o static")
        .assert_status(0);
    let before = world.snapshot();
    let run = shadowed(&world, "overlay").sh(&format!(
        "./static > /dev/null; cat ~/.kube/config; {sql} 'insert into t values (2)'; {sql} 'select sum(n) from t'"
    ));
    assert_eq!(changes(run.assert_stdout("overwritten3")), ["modified ~/.kube/config", "modified ~/app.db"]);
    before.assert_unchanged();
}

#[test]
fn the_live_parts_of_the_checkout_have_copies_and_each_test_that_writes_them_is_named() {
    let world = World::new();
    world.write(".env.local", "KEY=1\n");
    world.write("golden/a", "a\n");
    let script = "TESTFENCE_TEST=one sh -c 'echo 2 >> .env.local'; TESTFENCE_TEST=two sh -c 'echo 3 >> .env.local'
        rm golden/a; git config alias.new show; cat .env.local; git config alias.new";
    let run = shadowed(&world, "overlay").options(&["--live", "golden"]).sh(script);
    run.assert_stdout("KEY=1\n2\n3\nshow");
    assert_eq!(changes(&run), ["modified .env.local", "modified .git/config", "deleted golden/a"]);
    assert_eq!(run.json()["changes"][0]["tests"], serde_json::json!(["one", "two"]));
    assert_eq!([world.read(".env.local"), world.read("golden/a")], ["KEY=1\n", "a\n"]);
    assert!(!world.read(".git/config").contains("alias"));
}

#[test]
fn a_database_in_the_project_is_refused_since_its_log_would_be_real() {
    let world = World::new();
    let sql = format!("python3 {} app.db", fixture("data/sql.py"));
    for journal in ["delete", "wal"] {
        world.prepare(&format!("rm -f app.db; {sql} 'pragma journal_mode = {journal}' 'create table t (n)'"));
        shadowed(&world, "overlay")
            .sh(&format!("{sql} 'insert into t values (1)'"))
            .assert_blocked("write", &world.path("app.db"));
        // With the whole checkout under the overlay, the log has a copy too.
        let whole = shadowed(&world, "overlay").options(&["--protect-checkout"]);
        whole.sh(&format!("{sql} 'insert into t values (1)' 'select count(*) from t'")).assert_stdout("1");
        world.unguarded().sh(&format!("{sql} 'select count(*) from t'")).assert_stdout("0");
    }
}

#[test]
fn a_sandbox_in_the_run_writes_to_the_copy_too() {
    let world = World::new();
    let sandbox = ["unshare", "--map-root-user", "--mount", "sh", "-c", "echo x > ~/.new; cat ~/.new"];
    assert_eq!(changes(shadowed(&world, "overlay").run(&sandbox).assert_stdout("x")), ["added ~/.new"]);
    assert!(!world.exists("~/.new"));
}

#[test]
fn a_socket_in_the_home_still_leads_to_its_server() {
    let world = World::new();
    let socket = world.path("~/.agent.sock");
    let server = Server::unix(&socket);
    let connect = ["python3", "-c", "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])", &socket];
    shadowed(&world, "overlay").run(&connect).assert_blocked("connect", &socket);
    assert!(!server.was_reached());
    shadowed(&world, "overlay").options(&["--allow-connect", &socket]).run(&connect).assert_clean();
    assert!(server.was_reached());
}

#[test]
fn a_home_with_a_mount_and_another_users_file_is_covered_as_far_as_it_can_be() {
    with_two_users(|| {
        let world = World::new();
        for place in ["~/.top", "~/.acme/config", "~/.acme/theirs", "~/drive/hidden"] {
            world.write(place, "old\n");
        }
        world.prepare("mount -t tmpfs -o uid=4242,gid=4242 tmpfs ~/drive; echo mounted > ~/drive/file");
        let testfence = give_to_ada(&world);
        world.prepare("chown 4243 ~/.acme/theirs; chmod 666 ~/.acme/theirs");
        let before = world.snapshot();
        let launch = shadowed(&world, "overlay").binary(&testfence).under(&AS_ADA);
        let run = launch
            .sh("cd; cat drive/file; sed -i s/old/new/ .top .acme/config; echo new > .new; cat .top .acme/config .new");
        run.assert_stdout("mounted\nnew\nnew\nnew");
        assert_eq!(changes(&run), ["modified ~/.acme/config", "added ~/.new", "modified ~/.top"]);
        let run = launch.sh("echo x > ~/.acme/theirs");
        run.assert_stderr_has("is another user's or group's").assert_blocked("write", &world.path("~/.acme/theirs"));
        before.assert_unchanged();
        world.unguarded().sh("ls /var/tmp/testfence-4242 | grep -c run-; umount ~/drive").assert_stdout("0");
    });
}

#[test]
fn the_layer_is_in_memory_where_the_runs_directory_is_on_an_overlay() {
    in_namespaces(|| {
        let world = World::new();
        let mount = "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr overlay /var/tmp";
        world.prepare(&format!("cd /dev/shm && mkdir lower upper work && {mount}"));
        let run = shadowed(&world, "overlay").sh("echo x > ~/.new; cat ~/.new; df --output=size ~ | tail -1 | xargs");
        assert_eq!(changes(run.assert_stdout("x\n1048576")), ["added ~/.new"]);
        world.unguarded().sh("ls /var/tmp/testfence-0 | grep -c run-").assert_stdout("0");
    });
}

#[test]
fn a_build_daemon_from_before_is_known_and_one_of_the_runs_own_is_stopped() {
    with_two_users(|| {
        let world = World::new();
        world.copy_project("toolchains/c");
        let testfence = give_to_ada(&world);
        let launch = shadowed(&world, "overlay").binary(&testfence).under(&AS_ADA);
        let list_daemons = "grep -lx sccache /proc/[0-9]*/comm | cut -d/ -f3 > daemon";
        launch.sh(&format!("{START_SCCACHE}; sccache gcc -c works.c && {list_daemons}")).assert_clean();
        wait_until("the daemon ends", || world.read("daemon").lines().all(has_ended));

        launch.clone().without_guard().sh(START_SCCACHE).assert_status(0);
        launch.sh("sccache gcc -c works.c").assert_clean();
    });
}
