//! What the kernel is meant to withhold. `scripts/vm` and `.ci/steps/gvisor` say so, in `KERNEL_SETTING`.
//!
//! Nothing is detected here, so a feature that goes missing by itself fails the tests.

use rustix::process::geteuid;

fn setting() -> String {
    std::env::var("KERNEL_SETTING").unwrap_or_default()
}

/// The text by which testfence must say why there is no kernel lane, if there is none.
pub fn why_no_kernel_lane() -> Option<&'static str> {
    match &*setting() {
        "yama-2" if !geteuid().is_root() => Some("kernel.yama.ptrace_scope is 2"),
        "gvisor" => Some("process_vm_readv is refused"),
        _ => None,
    }
}

pub fn has_kernel_lane() -> bool {
    why_no_kernel_lane().is_none()
}

pub fn has_overlay() -> bool {
    match &*setting() {
        "no-user-namespaces" => geteuid().is_root(),
        "gvisor" => false,
        _ => true,
    }
}

/// Runs `body` where its mounts end with it. gVisor has no mount namespaces, but its whole sandbox is thrown away.
#[track_caller]
pub fn with_own_mounts(body: impl FnOnce()) {
    if setting() == "gvisor" { body() } else { super::in_namespaces(body) }
}

/// The values of `--lanes` to try here, given those that a row has where every lane works.
pub fn lanes_here(lanes: &[&'static str]) -> Vec<&'static str> {
    if has_kernel_lane() {
        lanes.to_vec()
    } else if lanes.contains(&"shim") {
        vec!["auto"]
    } else {
        Vec::new()
    }
}
