//! Clients that a gate can't understand, and servers and clients that die.

use super::DROP_ORDERS;
use crate::support::{
    DatabaseServer, Gate, LANES, OWN_ERROR, Outcome, fixture, wait_until, with_mariadb, with_postgres,
};

#[track_caller]
fn assert_unjudged(run: &Outcome, cause: &str) {
    run.assert_failed().assert_stderr_has("could not be judged").assert_stderr_has(cause);
    assert!(run.report().leaks.is_empty() && !run.stderr.contains("no leaks"), "{run}");
}

/// A client whose first bytes are refused can finish its message, and then reads the refusal and a plain end.
#[track_caller]
fn assert_refusal_outlasts_sending(server: &DatabaseServer, port: &str, first_bytes: &str) {
    let client = fixture("databases/still_sending.py");
    let run = server.guarded(&[]).run(&["python3", &client, port, first_bytes]);
    run.assert_status(OWN_ERROR).assert_stdout_has("refused by testfence");
}

#[test]
fn postgres_refuses_with_the_cause_what_it_cannot_read() {
    with_postgres(|world, server| {
        let insists = server.guarded(&[]).env("PGSSLMODE", "require");
        assert_unjudged(&server.assert_protected_from(&insists, &DROP_ORDERS), "insists on TLS");
        let run = server.guarded(&[]).run(&["python3", "mixed_tls.py"]);
        run.assert_clean()
            .assert_stderr_has("warning: a client of Postgres at 127.0.0.1:5432 closed when it was offered no TLS");

        let escaped = ["psql", "postgres", "-c", r#"drop database U&"shop\005fdev""#];
        let run = server.assert_protected_from(&server.guarded(&["--mode", "audit"]), &escaped);
        assert_unjudged(run.assert_stderr_has("ERROR:  refused by testfence"), "whose name can't be read");
        for (bytes, cause) in [(r"GET / HTTP/1.0\r\n\r\n", "version 3"), (r"\x16\x03\x01\x02\0\x01\0\0", "uses TLS")] {
            let send = format!("exec 3<>/dev/tcp/127.0.0.1/5432; printf '{bytes}' >&3; cat <&3");
            assert_unjudged(server.guarded(&[]).run(&["bash", "-c", &send]).assert_status(OWN_ERROR), cause);
        }
        assert_refusal_outlasts_sending(server, "5432", "ffffffff ffffffff");

        let query = ["psql", "shop_test", "-c", ""];
        world.prepare(r#"cd "$WORLD/postgres/data"; sed -i 's/^host /hostssl /' pg_hba.conf; kill -HUP $(head -1 postmaster.pid)"#);
        wait_until("the server insists on TLS", || {
            server.unguarded().env("PGSSLMODE", "disable").run(&query).status != 0
        });
        server.unguarded().run(&query).assert_status(0);
        server.guarded(&[]).run(&query).assert_failed().assert_stderr_has("refused a login that had no TLS");
    });
}

#[test]
fn mysql_refuses_with_the_cause_what_it_cannot_read() {
    with_mariadb(|_, server| {
        let client =
            |more: &[&'static str]| [&["mariadb", "--no-defaults", "-h127.0.0.1", "-uada", "-psecret"], more].concat();
        let launch = server.guarded(&[]);
        let insists =
            "import server; server.run(server.connect('shop_dev', ssl={'check_hostname': False}), 'drop table orders')";
        assert_unjudged(&server.assert_protected_from(&launch, &["python3", "-c", insists]), "insists on TLS");
        // The number spells `drop schema shop_dev`.
        let hidden = "set @s = 0x64726f7020736368656d612073686f705f646576; prepare s from @s; execute s";
        let run = server.assert_protected_from(&launch, &client(&["-e", hidden]));
        assert_unjudged(&run, "whose text can't be read");
        assert_refusal_outlasts_sending(server, "3306", "02000001 0000");

        // Another's connection is the server's business, and not the run's.
        launch.run(&client(&["-e", "kill 1"])).assert_database_leak("*");
    });
}

#[test]
fn a_client_or_a_server_that_dies_hangs_nothing() {
    with_postgres(|world, server| {
        let ask = |query: &str| server.unguarded().run(&["psql", "postgres", "-Atc", query]).stdout;
        let sessions = "from pg_stat_activity where datname = 'shop_test'";
        let wait_for_sessions = |count: &str| {
            wait_until("the sessions change", || ask(&format!("select count(*) {sessions}")).trim() == count)
        };
        let gate = Gate::new(world);

        // The server must learn that a client has been killed, while the run goes on.
        let script = r#"sleep 600 | psql shop_test & read _ < "$TMPDIR/gate"; kill -9 $!; read _ < "$TMPDIR/gate""#;
        let running = server.guarded(&[]).spawn(&["sh", "-c", script]);
        wait_for_sessions("1");
        gate.open();
        wait_for_sessions("0");
        gate.open();
        running.wait().assert_clean();

        let script = r#"psql shop_test -c 'select pg_sleep(600)'; read _ < "$TMPDIR/gate"; psql shop_test -c ''"#;
        let running = server.guarded(&[]).spawn(&["sh", "-c", script]);
        wait_for_sessions("1");
        world.prepare(r#"kill -QUIT "$(head -1 "$WORLD/postgres/data/postmaster.pid")""#);
        wait_until("the server is gone", || !world.exists("$WORLD/postgres/data/postmaster.pid"));
        gate.open();
        let run = running.wait();
        run.assert_stderr_has("server closed the connection unexpectedly").assert_stderr_has("Connection refused");
        run.assert_stderr_has("no leaks");
    });
}

#[test]
fn the_kernel_lane_gates_a_socket_that_it_may_not_copy() {
    with_postgres(|world, server| {
        // As under Docker's default seccomp profile.
        let trace = world.path("$WORLD/trace");
        let strace = ["strace", "-f", "--detach-on=execve", "-o", &trace, "-e", "inject=pidfd_getfd:error=EPERM"];
        let launch = server.guarded(&["--lanes", "kernel"]).under(&strace);
        launch.run(&["pytest", "test_clients.py", "-k", "asyncpg or cancel"]).assert_clean();
        assert!(world.read("$WORLD/trace").contains("SECCOMP_ADDFD_FLAG_SETFD"));
        server.assert_protected_from(&launch, &DROP_ORDERS).assert_database_leak("shop_dev");
    });
}

#[test]
fn too_many_clients_are_refused_and_the_live_database_stays_guarded() {
    with_postgres(|_, server| {
        for lanes in LANES {
            let launch = server.guarded(&["--lanes", lanes]).under(&["prlimit", "--nofile=128"]);
            let run = server.assert_protected_from(&launch, &["python3", "crowd.py"]);
            run.assert_failed().assert_stderr_has("ran out of descriptors");
        }
    });
}
