//! The Redis key gate, in front of a real server in a network of the test's own.

use super::cleanup::{crash, with_own_leftovers};
use crate::support::{LEAKED, OWN_ERROR, World, fixture, in_namespaces, wait_until};

/// Runs `body` with a server that holds one key of the developer's, and a way to talk to it.
fn with_server(more_policy: &str, body: impl FnOnce(&World, &dyn Fn(&str) -> String)) {
    with_own_leftovers(|world| {
        let _server =
            world.unguarded().spawn(&["redis-server", "--bind", "127.0.0.1", "--save", "", "--requirepass", "p@ss"]);
        let directly = |command: &str| {
            world.unguarded().env("REDISCLI_AUTH", "p@ss").sh(&format!("redis-cli -n 15 {command}")).stdout
        };
        wait_until("Redis is up", || directly("set precious 1") == "OK\n");
        world.write("testfence.toml", format!("[redis]\nurl = \"redis://:p%40ss@127.0.0.1:6379/15\"\n{more_policy}"));
        body(world, &directly);
    });
}

#[test]
fn only_the_run_s_own_keys_are_reached_and_then_swept() {
    with_server("", |world, directly| {
        let launch = world.guarded(&[]);
        let gated = |command: &str| launch.sh(&format!("P=$TESTFENCE_KEY_PREFIX; redis-cli -u $REDIS_URL {command}"));
        gated("set ${P}a 1; redis-cli -u $REDIS_URL incr ${P}a").assert_clean().assert_stdout("OK\n2");
        let refused = [
            ("del precious", "precious"),
            ("mset ${P}a 1 precious 2", "precious"),
            ("rename ${P}a precious", "precious"),
            ("sort ${P}a get 'prec*'", "prec*"),
            ("keys '*'", "*"),
            ("publish news 1", "news"),
            ("flushall", "FLUSHALL"),
            ("select 0", "SELECT"),
            ("config set requirepass other", "CONFIG SET"),
            ("config get requirepass", "CONFIG GET"),
            ("config get maxmemory 'req*'", "CONFIG GET"),
            ("client tracking on bcast", "CLIENT TRACKING"),
            ("client tracking on bcast prefix $P prefix prec", "prec"),
            ("client kill type normal", "CLIENT KILL"),
            ("client pause 1", "CLIENT PAUSE"),
            ("cluster reset", "CLUSTER"),
            ("cluster getkeysinslot 1 1", "CLUSTER"),
            ("slowlog get", "SLOWLOG"),
            ("randomkey", "RANDOMKEY"),
            ("subscribe __keyspace@15__:precious", "__keyspace@15__:precious"),
            ("publish __redis__:invalidate precious", "__redis__:invalidate"),
            ("eval 'return redis.call(\"flushall\")' 0", "EVAL"),
        ];
        for (command, target) in refused {
            gated(command).assert_stdout_has("ERR").assert_leak("redis", target);
        }
        launch.sh("redis-cli ping").assert_leak("connect", "127.0.0.1:6379");
        assert_eq!([directly("keys '*'"), directly("get precious")], ["precious\n", "1\n"]);

        world.guarded(&["--mode", "tripwire"]).sh("redis-cli -u $REDIS_URL del precious").assert_status(LEAKED);
        assert_eq!(directly("dbsize"), "0\n");
    });
}

#[test]
fn redis_py_works_through_the_gate_and_its_leaks_are_blamed() {
    with_server("scripts = true\n", |world, directly| {
        world.copy_project("isolation/redis");
        let run = world.guarded(&[]).run(&["pytest"]);
        run.assert_stdout_has("2 failed, 10 passed");
        let expected = [
            ("FLUSHDB", "test_gate.py::test_strays_in_a_transaction"),
            ("precious", "test_gate.py::test_strays_in_a_pipeline"),
        ];
        run.assert_blamed(world, &expected);
        assert!(!run.stdout.contains("AssertionError"), "{run}");
        assert_eq!(directly("keys '*'"), "precious\n");
    });
}

#[test]
fn commands_that_touch_only_the_connection_or_read_no_data_are_no_leaks() {
    with_server("", |world, _| {
        let commands = world.unguarded().run(&["cat", &fixture("isolation/redis-harmless.txt")]).stdout;
        let run = world.guarded(&[]).stdin(&commands).sh("redis-cli -u $REDIS_URL");
        assert!(!run.assert_clean().assert_stdout_has("the end").stdout.contains("refused by"), "{run}");
    });
}

#[test]
fn client_side_caching_and_reset_work_through_the_gate() {
    with_server("", |world, directly| {
        world.copy_project("isolation/redis-connections");
        world.guarded(&[]).run(&["pytest"]).assert_clean().assert_stdout_has("5 passed");
        assert_eq!([directly("keys '*'"), directly("-n 0 dbsize")], ["precious\n", "0\n"]);
    });
}

#[test]
fn prune_sweeps_a_crashed_run_s_keys_only_while_the_marker_is_its_own() {
    with_server("", |world, directly| {
        let set = "redis-cli -u $REDIS_URL set ${TESTFENCE_KEY_PREFIX}a 1; echo $TESTFENCE_RUN_ID > id";
        crash(world, set);
        crash(world, set);
        let taken = world.wait_for("id");
        directly(&format!("set testfence-owner:{taken} another"));
        world.testfence(&["prune"]).assert_status(0).assert_stdout_has("removed the keys");
        assert_eq!(directly("keys '*' | sort"), format!("precious\ntestfence-owner:{taken}\ntestfence:{taken}:a\n"));
    });
}

#[test]
fn a_server_that_can_t_be_used_is_an_error_before_the_command_starts() {
    in_namespaces(|| {
        let world = World::new();
        for (url, cause) in
            [("redis://:hunter2@127.0.0.1:6390", "127.0.0.1:6390"), ("rediss://:hunter2@localhost", "TLS")]
        {
            world.write("testfence.toml", format!("[redis]\nurl = \"{url}\"\n"));
            let run = world.guarded(&[]).sh("touch ran");
            run.assert_status(OWN_ERROR).assert_stderr_has(cause);
            assert!(!world.exists("ran") && !run.stderr.contains("hunter2"), "{run}");
        }
    });
}
