//! Link flags for the shim.

use std::env;
use std::process::{Command, Stdio};

/// Every exec loads the shim, and pays for each mapping and each page that it dirties. These leave
/// it one of code and one of data, but not every linker knows them.
const SPARING: [&str; 3] = ["-Wl,-z,norelro", "-Wl,--no-rosegment", "-nostartfiles"];

fn linker_takes(flag: &str) -> Option<bool> {
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.args(["-", "--crate-type=cdylib", "--crate-name=trial", "--target", &env::var("TARGET").ok()?]);
    rustc.arg("--out-dir").arg(env::var_os("OUT_DIR")?).arg(format!("-Clink-arg={flag}"));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Some(rustc.stdin(Stdio::null()).stderr(Stdio::null()).status().ok()?.success())
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // A symbol that is missing must fail here, and not in someone's process.
        for flag in SPARING.into_iter().filter(|flag| linker_takes(flag) == Some(true)).chain(["-Wl,-z,defs"]) {
            println!("cargo::rustc-link-arg-cdylib={flag}");
        }
    }
}
