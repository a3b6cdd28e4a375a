//! Tells the controller's build script where this crate is, so that it can build the shim against it.

fn main() {
    let folder = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    println!("cargo::metadata=sources={folder}");
    // An absolute path, so that cargo runs this again in a checkout that was moved or copied.
    println!("cargo::rerun-if-changed={folder}/build.rs");
}
