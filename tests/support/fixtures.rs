//! Finds fixtures and tools, and compiles the C fixtures.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

/// The absolute path of a file in this repository.
pub fn repository(path: &str) -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    format!("{}/{path}", root.display())
}

/// The absolute path of a file or folder under `tests/fixtures`.
pub fn fixture(path: &str) -> String {
    repository(&format!("tests/fixtures/{path}"))
}

/// Where tests look for tools. The system's come before the developer's, whose version managers
/// would look for their state in the scratch home. For that reason too, cargo is not rustup's proxy.
pub(super) fn tool_path() -> String {
    let venv = repository("target/tools/venv/bin");
    let node = repository("target/tools/node/node_modules/.bin");
    let crates = repository("target/tools/cargo/bin");
    let rust = Path::new(env!("CARGO")).parent().unwrap().display();
    let inherited = env::var("PATH").unwrap_or_default();
    let first = set_under_test().map(|set| folders_of(&set) + ":").unwrap_or_default();
    format!("{first}{venv}:{node}:{crates}:{rust}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:{inherited}")
}

/// The set that `scripts/versions` has installed, which takes the place of every other.
fn set_under_test() -> Option<String> {
    env::var("TOOLS_UNDER_TEST").ok()
}

fn folders_of(set: &str) -> String {
    format!("{set}/bin:{set}/venv/bin:{set}/node/node_modules/.bin:{set}/conda/bin")
}

/// The `node_modules` of a set of `tests/needs/sets`, or of the usual tools.
pub fn node_packages(set: Option<&str>) -> String {
    let usual = || repository(&set.map_or("target/tools".to_owned(), |name| format!("target/tools/sets/{name}")));
    set_under_test().unwrap_or_else(usual) + "/node/node_modules"
}

/// A `PATH` that has a set of `tests/needs/sets` in front of the usual tools. A missing set fails the test.
#[track_caller]
#[allow(dead_code, reason = "only the `tools` target uses sets")]
pub fn path_with_set(name: &str) -> String {
    let set = set_under_test().unwrap_or_else(|| repository(&format!("target/tools/sets/{name}")));
    assert!(Path::new(&set).is_dir(), "this test needs more tools: run scripts/setup --set {name}");
    format!("{}:{}", folders_of(&set), tool_path())
}

/// The absolute path of a tool. A missing one fails the test.
#[track_caller]
pub fn tool(name: &str) -> String {
    let found = tool_path().split(':').map(|folder| format!("{folder}/{name}")).find(|path| Path::new(path).is_file());
    found.unwrap_or_else(|| panic!("this test needs `{name}`: run scripts/setup pytest tests"))
}

/// How to build a C fixture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Build {
    Dynamic,
    Static,
    Musl,
    AddressSanitizer,
    SharedLibrary,
    #[cfg(target_arch = "x86_64")]
    Bare32Bit,
}

impl Build {
    fn compiler(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Dynamic => ("gcc", &[]),
            Self::Static => ("gcc", &["-static"]),
            Self::Musl => ("musl-gcc", &[]),
            Self::AddressSanitizer => ("gcc", &["-fsanitize=address"]),
            Self::SharedLibrary => ("gcc", &["-shared", "-fPIC"]),
            #[cfg(target_arch = "x86_64")]
            Self::Bare32Bit => ("gcc", &["-m32", "-static", "-nostdlib"]),
        }
    }
}

/// Compiles `tests/fixtures/c/NAME.c`, once for each version of it, and returns the program's path.
pub fn compile(name: &str, build: Build) -> String {
    static COMPILING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = COMPILING.lock();

    let source = fixture(&format!("c/{name}.c"));
    let folder = format!("{}/{build:?}-{:x}", env!("CARGO_TARGET_TMPDIR"), version(&source));
    let program = format!("{folder}/{name}");
    if Path::new(&program).exists() {
        return program;
    }

    // Another test process may be compiling it too, so it appears whole or not at all.
    fs::create_dir_all(&folder).unwrap();
    let scratch = tempfile::tempdir_in(&folder).unwrap();
    let partial = format!("{}/{name}", scratch.path().display());
    let (compiler, flags) = build.compiler();
    let output = Command::new(tool(compiler))
        .args(["-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-Wall", "-Werror", "-pthread"])
        .args(flags)
        .args([&source, "-o", &partial])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    fs::rename(partial, &program).unwrap();
    program
}

/// A hash of a source file and the headers beside it.
fn version(source: &str) -> u64 {
    let mut files: Vec<_> = fs::read_dir(fixture("c"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "h"))
        .chain([source.into()])
        .collect();
    files.sort();
    let mut hasher = DefaultHasher::new();
    for file in files {
        let text = fs::read(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        text.hash(&mut hasher);
    }
    hasher.finish()
}
