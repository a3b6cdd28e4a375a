//! Builds the shim, and lists it with the adapters as the files that the binary carries.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

/// The workspace that has the shim.
///
/// A published crate is cut off from it, and can't hold a folder with a `Cargo.toml`. So `shim-sources/` links
/// to the parts under other names, `cargo package` follows the links, and this puts them together again.
fn workspace(package: &Path, out: &Path) -> io::Result<PathBuf> {
    if !package.join("Cargo.toml.orig").exists() {
        return Ok(package.join(".."));
    }
    let (sources, workspace) = (package.join("shim-sources"), out.join("workspace"));
    let mut files = vec![("Cargo.lock".to_owned(), package.join("Cargo.lock"))];
    list_files(&sources, &sources, &mut files);
    for (name, path) in files {
        let copy = workspace.join(name.replace("manifest.toml", "Cargo.toml"));
        fs::create_dir_all(copy.parent().unwrap_or(&workspace))?;
        // Not `fs::copy`: cargo has to write the lock file, even if the original is read-only.
        fs::write(copy, fs::read(path)?)?;
    }
    let manifest = workspace.join("Cargo.toml");
    fs::write(&manifest, fs::read_to_string(&manifest)?.replace(", \"controller\"]", "]"))?;
    Ok(workspace)
}

/// Stable cargo has no artifact dependencies, so this runs a cargo of its own.
fn build_shim(package: &Path, out: &Path) -> (String, PathBuf) {
    let target = variable("TARGET");
    let workspace = workspace(package, out).expect("the shim's sources can be laid out");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--profile", "shim", "--target", &target]);
    cargo.arg("--manifest-path").arg(workspace.join("shim/Cargo.toml"));
    cargo.arg("--target-dir").arg(out.join("shim"));
    // Coverage, sanitizers and clippy are meant for the controller.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    // The search for a leak's source line starts in the shim's frames, and before 1.92 Rust left these out.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Cforce-unwind-tables");
    assert!(cargo.status().expect("cargo runs").success(), "the shim did not build");
    println!("cargo::rerun-if-changed=shim-sources");
    let extension = if target.contains("apple") { "dylib" } else { "so" };
    let built = out.join(format!("shim/{target}/shim/libtestfence_shim.{extension}"));
    (format!("libtestfence.{extension}"), built)
}

fn list_files(root: &Path, directory: &Path, files: &mut Vec<(String, PathBuf)>) {
    for entry in fs::read_dir(directory).expect("the folder can be listed") {
        let path = entry.expect("the folder can be listed").path();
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
