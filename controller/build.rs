//! Prepares what the binary carries: the shim, the detector, the adapters and the built-in rules.

#[path = "build/any_libc.rs"]
mod any_libc;

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

/// Where the outer build found a crate: in the checkout, in cargo's cache or in a vendor folder.
/// Returns the path as a TOML string, and has this script run again when anything there changes.
fn watch_sources(name: &str) -> String {
    let folder = variable(&format!("DEP_TESTFENCE_{name}_SOURCES"));
    println!("cargo::rerun-if-changed={folder}");
    format!("\"{}\"", folder.replace('\\', r"\\").replace('"', "\\\""))
}

/// Makes a workspace for the preloaded libraries alone, with the versions that the controller is locked to.
fn write_shim_workspace(package: &Path, workspace: &Path) -> io::Result<()> {
    let mut manifest = include_str!("shim-workspace.toml").to_owned();
    manifest += &format!("\n[dependencies]\ntestfence-shim.path = {}\n", watch_sources("SHIM"));
    manifest += &format!("testfence-detector.path = {}\n", watch_sources("DETECTOR"));
    // A published shim asks the registry for the policy crate, but must get the very one that the controller has.
    manifest += &format!("\n[patch.crates-io]\ntestfence-policy.path = {}\n", watch_sources("POLICY"));
    fs::create_dir_all(workspace)?;
    fs::write(workspace.join("Cargo.toml"), manifest)?;

    // A published crate has a lock file of its own, and a checkout has the workspace's.
    let lock = package.ancestors().map(|folder| folder.join("Cargo.lock")).find(|lock| lock.exists());
    let lock = lock.ok_or_else(|| io::Error::other("there is no Cargo.lock"))?;
    println!("cargo::rerun-if-changed={}", lock.display());
    println!("cargo::rerun-if-changed={}", lock.with_file_name("Cargo.toml").display());
    // Not `fs::copy`: cargo drops the controller's entries from the copy, even if the original is read-only.
    fs::write(workspace.join("Cargo.lock"), fs::read(lock)?)
}

/// Stable cargo has no artifact dependencies, so this runs a cargo of its own.
fn build_library(name: &str, workspace: &Path, out: &Path) -> PathBuf {
    let (target, package) = (variable("TARGET"), format!("--package=testfence-{name}"));
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["rustc", &package, "--crate-type=cdylib", "--profile=shim", "--target", &target]);
    cargo.arg("--manifest-path").arg(workspace.join("Cargo.toml"));
    cargo.arg("--target-dir").arg(out.join("shim"));
    // A build directory that is shared with the outer cargo would be locked.
    cargo.env("CARGO_BUILD_BUILD_DIR", out.join("shim"));
    // Rust's stripping can misalign a Mach-O library, which macOS 27 then refuses to load.
    let is_apple = target.contains("apple");
    cargo.env("CARGO_PROFILE_SHIM_STRIP", if is_apple { "none" } else { "symbols" });
    // Coverage, sanitizers and clippy are meant for the controller.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    // The search for a leak's source line starts in the shim's frames, and before 1.92 Rust left their tables out.
    let mut flags = vec!["--cfg=testfence_preload", "-Cforce-unwind-tables"];
    let is_musl = variable("CARGO_CFG_TARGET_ENV") == "musl";
    if is_musl {
        // The controller may be static, but a library must use the libc of the program that it is in.
        flags.push("-Ctarget-feature=-crt-static");
        cargo.args(["--", any_libc::LINK_FLAG]);
    }
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    assert!(cargo.status().expect("cargo runs").success(), "the {name} did not build");
    let extension = if is_apple { "dylib" } else { "so" };
    let built = out.join(format!("shim/{target}/shim/libtestfence_{name}.{extension}"));
    if !is_musl {
        return built;
    }
    let (mut library, edited) =
        (fs::read(built).expect("the library was built"), out.join(format!("{name}-for-any-libc.so")));
    any_libc::replace_need_for_musl(&mut library);
    fs::write(&edited, library).expect("OUT_DIR is writable");
    edited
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

/// Joins TOML files into one JSON file. Every run reads the built-in rules, and JSON is several times quicker to parse.
fn convert_to_json(sources: &[PathBuf], json: &Path) {
    let mut joined = toml::Table::new();
    for source in sources {
        let text = fs::read_to_string(source).expect("a file of rules can be read");
        let table: toml::Table = text.parse().unwrap_or_else(|error| panic!("{}: {error}", source.display()));
        for (key, value) in table {
            assert!(!joined.contains_key(&key), "{}: another file has `{key}` too", source.display());
            joined.insert(key, value);
        }
    }
    fs::write(json, serde_json::to_string(&joined).expect("TOML can be written as JSON")).expect("OUT_DIR is writable");
}

fn convert_rules(package: &Path, out: &Path) {
    println!("cargo::rerun-if-changed=src/rules/builtin.toml");
    convert_to_json(&[package.join("src/rules/builtin.toml")], &out.join("builtin.json"));

    println!("cargo::rerun-if-changed=src/rules/tools");
    let (folder, mut files) = (package.join("src/rules/tools"), Vec::new());
    list_files(&folder, &folder, &mut files);
    let tables = files.into_iter().filter(|(name, _)| name.ends_with(".toml")).map(|(_, path)| path);
    convert_to_json(&Vec::from_iter(tables), &out.join("tools.json"));
}

fn main() {
    let package = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    let out = PathBuf::from(variable("OUT_DIR"));
    convert_rules(&package, &out);
    let workspace = out.join("workspace");
    write_shim_workspace(&package, &workspace).expect("the shim's workspace can be written");
    fs::copy(build_library("detector", &workspace, &out), out.join("detector.so")).expect("OUT_DIR is writable");
    let shim = build_library("shim", &workspace, &out);
    let name = format!("libtestfence.{}", shim.extension().expect("a library has one").display());
    let mut source = format!("const SHIM: &str = {name:?};\n");

    let mut files = vec![(name, shim)];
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
