//! Which databases the rules allow, how a server is recognised, and what reports and baselines say.

use super::DROP_ORDERS;
use crate::support::{DatabaseServer, LEAKED, Launch, OWN_ERROR, World, with_postgres, with_two_users};

/// The databases, of `shop_dev`, `shop_test` and `postgres`, that a client can log in to.
#[track_caller]
fn assert_reaches(launch: &Launch, databases: &str) {
    let script =
        "for name in shop_dev shop_test postgres; do psql $name -Atc 'select current_database()'; done | xargs";
    let run = launch.sh(script);
    assert_eq!(run.assert_stdout(databases).report().leaks.is_empty(), databases.split(' ').count() == 3, "{run}");
}

#[test]
fn urls_and_addresses_together_decide_which_databases_are_live() {
    with_postgres(|world, server| {
        let cases = [
            ("allow = 'postgres://localhost/shop_*'", "shop_dev shop_test postgres"),
            ("allow = 'postgres://localhost:5433/shop_dev'", "shop_test postgres"),
            ("live = 'postgresql://ada:secret@127.0.0.1/SHOP_TEST?sslmode=prefer'", "postgres"),
            ("live = 'postgres:///postgres'", "shop_test"),
            ("live = 'postgres://localhost/*', allow = 'postgres://localhost/shop_dev'", "shop_dev postgres"),
            ("live = 5432", ""),
            ("live = 5432, allow = 'postgres://localhost/shop_dev'", "shop_dev postgres"),
        ];
        let by_socket = server.guarded(&[]).env("PGHOST", &world.path("$WORLD/postgres")).env("PGUSER", "root");
        for (rules, databases) in cases {
            world.write("testfence.toml", format!("connect = {{ {rules} }}"));
            assert_reaches(&server.guarded(&[]), databases);
            assert_reaches(&by_socket, databases);
        }
        world.write("testfence.toml", "connect.allow = 5432");
        assert_reaches(&server.guarded(&[]).env("PGSSLMODE", "require"), "shop_dev shop_test postgres");
        assert_reaches(&server.guarded(&["--live-connect", "postgres://localhost/shop_dev"]), "shop_test postgres");
    });
}

#[test]
fn a_server_on_another_port_is_known_by_its_program_its_socket_or_dockers_proxy() {
    with_two_users(|| {
        let world = World::new();
        let login = [("PGHOST", "127.0.0.1"), ("PGPORT", "6543"), ("PGUSER", "ada"), ("PGPASSWORD", "secret")];
        let server = DatabaseServer::start(&world, "postgres", &login);
        assert_reaches(&server.guarded(&[]), "shop_test postgres");
        // This user can't look into the server's process.
        let stranger = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"];
        assert_reaches(&server.guarded(&[]).under(&stranger), "shop_test postgres");

        let forward = |port: &str| format!("socat TCP-LISTEN:{port},fork TCP:127.0.0.1:6543");
        let title = "docker-proxy -proto tcp -host-port 7001 -container-port 5432";
        let scripts = [
            forward("5432"),
            forward("7001"),
            forward("7002"),
            format!("exec -a docker-proxy sh -c 'sleep 600; :' {title}"),
        ];
        let _running = scripts.map(|script| world.unguarded().spawn(&["bash", "-c", &script]));
        for (port, databases) in [("5432", "shop_test postgres"), ("7001", "shop_test postgres"), ("7002", "")] {
            crate::support::wait_until("the port is open", || {
                server.unguarded().env("PGPORT", port).sh("pg_isready").status == 0
            });
            assert_reaches(&server.guarded(&[]).env("PGPORT", port), databases);
        }
        let named = server.guarded(&["--allow-connect", "postgres://localhost:7002/ci"]);
        assert_reaches(&named.env("PGPORT", "7002"), "shop_test postgres");
    });
}

#[test]
fn the_advice_opens_neither_the_server_nor_the_database_that_leaked() {
    with_postgres(|_, server| {
        for options in [&[][..], &["--live-connect", "5432"]] {
            let report = server.guarded(options).run(&DROP_ORDERS).json();
            let (_, flag) = report["leaks"][0]["fix"].as_str().unwrap().rsplit_once(": ").unwrap();
            assert_eq!(flag, "--allow-connect postgres://localhost/NAME");
            let advised = server.guarded(options).options(&Vec::from_iter(flag.split(' ')));
            server.assert_protected_from(&advised, &DROP_ORDERS).assert_database_leak("shop_dev");
        }
    });
}

#[test]
fn explain_and_policy_know_databases_and_show_no_password() {
    with_postgres(|world, _| {
        let explain = |target| world.testfence(&["explain", "--connect", target]);
        let run = explain("postgres://ada:hunter2@localhost/shop_test");
        assert!(!run.assert_status(0).assert_stdout_has("has the word `test`").stdout.contains("hunter2"), "{run}");
        explain("postgres://localhost/shop_dev")
            .assert_status(LEAKED)
            .assert_stdout_has("database shop_dev at 127.0.0.1:5432");
        world.testfence(&["explain", "postgres://localhost/shop_dev"]).assert_status(LEAKED);
        explain("5432").assert_status(LEAKED).assert_stdout_has("only some of this Postgres server's databases");

        let run = world.testfence(&["policy", "--allow-connect", "mysql://ada:hunter2@db/ci_*?password=hunter2"]);
        assert!(!run.assert_stdout_has(r#""mysql://db/ci_*", # --allow-connect"#).stdout.contains("hunter2"), "{run}");
    });
}

#[test]
fn a_wrong_url_is_an_error_that_names_the_cause_and_no_password() {
    let world = World::new();
    let cases = [
        ("postgres://ada:hunter2@localhost", "names no database; write it as postgres://localhost:5432/app_test"),
        ("postgres://ada:hunter2?@localhost/ci", "as %XX"),
        ("redis://:hunter2@localhost/cache", "databases are numbers"),
        ("rediss://:hunter2@localhost/1", "means TLS"),
        ("mongodb://ada:hunter2@one,two/ci", "several hosts"),
        ("https://ada:hunter2@example.com/ci", "write host:port"),
        ("mysql://ada:hunter2@localhost/ci_[", "unclosed character class"),
    ];
    for (url, cause) in cases {
        world.write("testfence.toml", format!("[connect]\nallow = ['{url}']"));
        let run = world.guarded(&[]).sh("true");
        run.assert_status(OWN_ERROR).assert_stderr_has("testfence.toml:2").assert_stderr_has(cause);
        assert!(!run.stderr.contains("hunter2"), "{run}");
    }
}

#[test]
fn a_rule_that_can_hardly_be_meant_gets_a_warning() {
    let world = World::new();
    let cases = [
        (["--allow", "postgres://ada:hunter2@localhost/ci"], "postgres://localhost/ci (--allow) is taken for a path"),
        (["--allow-connect", "localhost/ci"], "needs a scheme"),
        (["--allow-connect", "postgres://localhost/NAME"], "in place of NAME"),
    ];
    for (options, warning) in cases {
        world.guarded(&options).sh("true").assert_clean().assert_stderr_has(warning);
    }
    assert!(!world.guarded(&["--allow-connect", "postgres://localhost/ci"]).sh("true").stderr.contains("warning"));
}

#[test]
fn an_oddly_named_database_does_not_excuse_the_others() {
    with_postgres(|world, server| {
        let launch = server.guarded(&["--baseline", "known.toml"]);
        launch.clone().options(&["--update-baseline"]).sh("psql blogdb_dev -c ''; true").assert_status(0);
        assert!(world.read("known.toml").contains("database = \"blogdb_dev\""), "{}", world.read("known.toml"));
        launch.sh("psql blogdb_dev -c ''; psql shop_dev -c ''; true").assert_status(LEAKED);
    });
}

#[test]
fn a_baseline_entry_holds_for_its_own_database_and_an_old_one_for_all() {
    with_postgres(|world, server| {
        let launch = server.guarded(&["--baseline", "known.toml"]);
        let connect = |launch: &Launch, name: &str| launch.sh(&format!("psql {name} -c ''; true"));
        connect(&launch.clone().options(&["--update-baseline"]), "shop_dev").assert_status(0);
        assert!(world.read("known.toml").contains("target = \"localhost:5432\"\ndatabase = \"shop_dev\""));
        connect(&launch, "shop_dev").assert_status(0);
        connect(&launch, "other")
            .assert_status(LEAKED)
            .assert_stderr_has("has connect database shop_dev at localhost:5432");

        world.write("known.toml", "version = 1\n[[leak]]\nkind = 'connect'\ntarget = 'localhost:5432'");
        connect(&launch, "other").assert_status(0);
        connect(&launch, "shop_test").assert_status(0).assert_stderr_has("a connection to a test database");
        launch.sh("true").assert_status(LEAKED).assert_stderr_has("1 stale");
    });
}

#[test]
fn an_exception_opens_one_database_to_one_test() {
    with_postgres(|world, server| {
        for entry in ["'postgres://localhost/shop_dev'", "5432"] {
            world.write(
                "testfence.toml",
                format!("[[test]]\nmatch = 'smoke'\nreason = 'needs it'\nallow-connect = {entry}"),
            );
            assert_reaches(&server.guarded(&[]).env("TESTFENCE_TEST", "smoke"), "shop_dev shop_test postgres");
            assert_reaches(&server.guarded(&[]).env("TESTFENCE_TEST", "other"), "shop_test postgres");
        }
        // Shadow mode has no copy of a database.
        server
            .assert_protected_from(&server.guarded(&["--mode", "shadow"]), &DROP_ORDERS)
            .assert_database_leak("shop_dev");
    });
}
