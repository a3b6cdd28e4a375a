//! Signals to a process outside the run. `signals.rs` has the ones to many processes at once.

use super::{Case, check, leak};
use crate::support::table;

fn signal(call: &str) -> Case {
    leak("signal", "$BYSTANDER").by_call(&format!("{call} $BYSTANDER"))
}

table! { check;
    kill: signal("kill"),
    sigqueue: signal("sigqueue"),
    pidfd_send_signal: signal("pidfd_send_signal"),
    syscall_kill: signal("syscall_kill"),
    syscall_pidfd_send_signal: signal("syscall_pidfd_send_signal"),
    syscall_rt_tgsigqueueinfo: leak("signal", "$BYSTANDER")
        .by_shell(r#""$CALLS" syscall_rt_tgsigqueueinfo $BYSTANDER"#)
        .unseen_by_the_kernel_lane(),
    inline_kill: signal("inline_kill").unseen_by_the_shim(),
    by_the_shells_builtin: leak("signal", "$BYSTANDER").by_shell("kill -HUP $BYSTANDER"),
}
