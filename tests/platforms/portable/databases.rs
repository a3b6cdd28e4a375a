//! The database gates, in front of a real Redis. All engines share the part that differs between systems: taking the
//! client's socket, and connecting it to the gate.

use std::net::TcpListener;

use crate::support::{LEAKED, table, wait_until};
use crate::{guarded, world};

enum By {
    Port,
    UnixSocket,
}

fn only_the_allowed_index_is_open(by: By) {
    let world = world();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let socket = world.path("$WORLD/redis.sock");
    let places = ["--bind", "127.0.0.1", "--port", &port, "--unixsocket", &socket];
    let _server = world.unguarded().spawn(&[&["redis-server", "--save", ""], &places[..]].concat());
    // Only this test's own server has that socket, and it has taken its port by the time that it answers there.
    wait_until("Redis is up", || world.unguarded().run(&["redis-cli", "-s", &socket, "set", "live", "1"]).status == 0);
    let count = |index| world.unguarded().run(&["redis-cli", "-s", &socket, "-n", index, "dbsize"]);

    let place = match by {
        By::Port => ["-p", &port],
        By::UnixSocket => ["-s", &socket],
    };
    let client = |words: &[&'static str]| [&["redis-cli"], &place[..], words].concat();
    let launch = guarded(&world, &["--allow-connect", &format!("redis://localhost:{port}/15")]);
    launch.run(&client(&["-n", "15", "set", "own", "1"])).assert_clean().assert_stdout("OK");
    count("15").assert_stdout("1");

    let run = launch.run(&client(&["flushdb"]));
    run.assert_status(LEAKED).assert_stdout_has("refused by testfence: database 0 is live").assert_database_leak("0");
    count("0").assert_stdout("1");

    world.unguarded().run(&client(&["flushdb"])).assert_status(0);
    count("0").assert_stdout("0");
}

table! { only_the_allowed_index_is_open;
    a_gate_judges_commands_on_a_port: By::Port,
    a_gate_judges_commands_on_a_unix_socket: By::UnixSocket,
}
