//! Builds the shim, and lists it with the adapters as the files that the binary carries.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

/// Stable cargo has no artifact dependencies, so this runs a cargo of its own.
fn build_shim(package: &Path, out: &Path) -> (String, PathBuf) {
    let target = variable("TARGET");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--profile", "shim", "--target", &target]);
    cargo.arg("--manifest-path").arg(package.join("../shim/Cargo.toml"));
    cargo.arg("--target-dir").arg(out.join("shim"));
    // Coverage, sanitizers and clippy are meant for the controller.
    for name in ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER"] {
        cargo.env_remove(name);
    }
    assert!(cargo.status().expect("cargo runs").success(), "the shim did not build");
    for source in ["../shim", "../policy", "../Cargo.toml"] {
        println!("cargo::rerun-if-changed={source}");
    }
    let extension = if target.contains("apple") { "dylib" } else { "so" };
    let built = out.join(format!("shim/{target}/shim/libtestfence_shim.{extension}"));
    (format!("libtestfence.{extension}"), built)
}

fn list_files(root: &Path, directory: &Path, files: &mut Vec<(String, PathBuf)>) {
    for entry in fs::read_dir(directory).expect("the adapters can be listed") {
        let path = entry.expect("the adapters can be listed").path();
        let name = path.strip_prefix(root).expect("it is below the root").display().to_string();
        if name.ends_with("__pycache__") {
            continue;
        }
        if path.is_dir() { list_files(root, &path, files) } else { files.push((name, path)) }
    }
}

fn main() {
    let package = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    let out = PathBuf::from(variable("OUT_DIR"));
    let shim = build_shim(&package, &out);
    let mut source = format!("const SHIM: &str = {:?};\n", shim.0);

    let mut files = vec![shim];
    let adapters = package.join("adapters");
    list_files(&adapters, &adapters, &mut files);
    println!("cargo::rerun-if-changed=adapters");
    files.sort();

    let mut hasher = DefaultHasher::new();
    source.push_str("const FILES: &[(&str, &[u8])] = &[\n");
    for (name, path) in &files {
        (name, fs::read(path).expect("a listed file can be read")).hash(&mut hasher);
        writeln!(source, "    ({name:?}, include_bytes!({path:?})),").expect("a string takes text");
    }
    writeln!(source, "];\nconst HASH: &str = \"{:016x}\";", hasher.finish()).expect("a string takes text");
    fs::write(out.join("embedded.rs"), source).expect("OUT_DIR is writable");
}
