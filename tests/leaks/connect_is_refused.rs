//! Connections: by each call, and by each spelling of an endpoint.

use super::{Case, check, leak};
use crate::support::table;

fn tcp(call: &str) -> Case {
    leak("connect", "127.0.0.1:$TCP").by_call(&format!("{call} $TCP"))
}

fn udp(call: &str) -> Case {
    let case = leak("connect", "127.0.0.1:$UDP").by_call(&format!("{call} 127.0.0.1 $UDP"));
    case.with(&["--live-connect", "$UDP"])
}

fn unix(call: &str) -> Case {
    leak("connect", "$TMPDIR/stream.sock").by_call(call)
}

table! { check;
    connect: tcp("connect 127.0.0.1"),
    syscall_connect: tcp("syscall_connect 127.0.0.1"),
    inline_connect: tcp("inline_connect 127.0.0.1").unseen_by_the_shim(),
    by_an_ipv4_mapped_address: tcp("connect ::ffff:127.0.0.1"),
    by_the_unspecified_address: Case { target: "*", ..tcp("connect 0.0.0.0") },

    connect_datagram: udp("connect_datagram"),
    sendto: udp("sendto"),
    sendmsg: udp("sendmsg"),
    sendmmsg: udp("sendmmsg"),

    to_a_unix_socket: unix("connect $TMPDIR/stream.sock"),
    to_a_unix_socket_by_a_relative_path: unix("connect ../../../tmp/stream.sock"),
    to_a_unix_socket_through_a_symlink: unix("connect to-socket"),
    to_an_abstract_socket: leak("connect", "@$WORLD").by_call("connect @$WORLD"),
    sendto_a_unix_socket: leak("connect", "$TMPDIR/datagram.sock")
        .by_call("sendto $TMPDIR/datagram.sock")
        .with(&["--live-connect", "$TMPDIR/datagram.sock"]),
}
