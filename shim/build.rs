//! Tells the controller's build script where this crate is, and chooses the preloaded library's link flags.
//! The detector has the same script.

use std::env;
use std::process::{Command, Stdio};

/// Every exec loads the library, and pays for each mapping and each page that it dirties. These leave
/// it one of code and one of data, but not every linker knows them.
const SPARING: [&str; 3] = ["-Wl,-z,norelro", "-Wl,--no-rosegment", "-nostartfiles"];

fn linker_takes(flag: &str) -> Option<bool> {
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.args(["-", "--crate-type=cdylib", "--crate-name=trial", "--target", &env::var("TARGET").ok()?]);
    rustc.arg("--out-dir").arg(env::var_os("OUT_DIR")?).arg(format!("-Clink-arg={flag}"));
    // For musl, one of these flags is what lets a library be linked at all.
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").ok()?.split('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Some(rustc.stdin(Stdio::null()).stderr(Stdio::null()).status().ok()?.success())
}

fn main() {
    let folder = env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    println!("cargo::metadata=sources={folder}");
    // An absolute path, so that cargo runs this again in a checkout that was moved or copied.
    println!("cargo::rerun-if-changed={folder}/build.rs");

    println!("cargo::rustc-check-cfg=cfg(testfence_preload)");
    let is_preloaded = env::var_os("CARGO_CFG_TESTFENCE_PRELOAD").is_some();
    if is_preloaded && env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // A symbol that is missing must fail here, and not in someone's process.
        for flag in SPARING.into_iter().filter(|flag| linker_takes(flag) == Some(true)).chain(["-Wl,-z,defs"]) {
            println!("cargo::rustc-link-arg={flag}");
        }
    }
}
