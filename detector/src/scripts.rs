//! Recognises a command that runs tests although its words do not say so: a package's test script, or a test file.

use testfence_policy::buffer::file_name;
use testfence_policy::runners::{Runner, SCRIPT_HEAD_LEN, script_of};

use crate::files::{self, File, Path};
use crate::lists::List;

const PACKAGE_SCRIPT: &str = "the package's test script";
/// A script with one of these words guards itself, or runs other packages' tests, which may have policies of their own.
const NOT_AS_A_WHOLE: [&str; 12] = [
    "testfence",
    "turbo",
    "nx",
    "lerna",
    "lage",
    "moon",
    "wireit",
    "workspaces",
    "--workspaces",
    "-ws",
    "--recursive",
    "--filter",
];

/// The runner's name, for a warning.
pub fn runner_of(words: List, variables: List) -> Option<&'static str> {
    let event = variables.value("npm_lifecycle_event").unwrap_or_default();
    let is_package_test = event == b"test" || event.starts_with(b"test:");
    if is_package_test && is_shell_of_script(words, variables) {
        return Some(PACKAGE_SCRIPT);
    }
    let script = script_of(words.words())?;
    if is_package_test && is_packages_own(script) { Some(PACKAGE_SCRIPT) } else { runner_in_file(words, script) }
}

/// Whether this is the shell in which a package manager runs its script. A server that the script starts is then the run's own.
fn is_shell_of_script(words: List, variables: List) -> bool {
    let (mut words, script) = (words.words().skip(1), variables.value("npm_lifecycle_script").unwrap_or_default());
    let is_shell = !script.is_empty() && words.next() == Some(b"-c") && words.any(|word| word.starts_with(script));
    let mut parts = script.split(|byte| b" =/".contains(byte));
    let is_pnpms_recursion = script.starts_with(b"pnpm ") && parts.clone().any(|part| part == b"-r");
    is_shell && !is_pnpms_recursion && !parts.any(|part| NOT_AS_A_WHOLE.iter().any(|word| word.as_bytes() == part))
}

/// For a package manager that has a shell of its own. A tool that its script calls, such as eslint, is found on `PATH`.
#[inline(never)]
fn is_packages_own(script: &[u8]) -> bool {
    let is_installed =
        script.starts_with(b"/") || script.split(|&byte| byte == b'/').any(|name| name == b"node_modules");
    !is_installed && Path::new().set(&[script]).is_some_and(|path| files::exists(path.as_c_str()))
}

#[inline(never)]
fn runner_in_file(words: List, script: &[u8]) -> Option<&'static str> {
    let is_node = matches!(file_name(words.words().next()?), b"node" | b"nodejs");
    let is_module = words.words().zip(words.words().skip(1)).any(|(option, name)| option == b"-m" && name == script);
    let mut path = Path::new();
    for byte in script {
        path.push(if is_module && *byte == b'.' { b"/" } else { core::slice::from_ref(byte) })?;
    }
    if is_module {
        path.push(b".py")?;
    }
    let by_name = Runner::all().find(|runner| runner.has_test_files_like(path.bytes()));
    if is_node || by_name.is_some() { runner_by_text(&mut path, by_name) } else { None }
}

/// This is a function of its own, so that other programs do not pay for its room on the stack.
#[inline(never)]
fn runner_by_text(path: &mut Path, by_name: Option<&'static Runner>) -> Option<&'static str> {
    let mut head = [0; SCRIPT_HEAD_LEN];
    let len = File::open(path.as_c_str())?.read_at(0, &mut head);
    let code = head.get(..len)?;
    let runner = match by_name {
        Some(runner) => runner.is_used_by(code).then_some(runner),
        None => Runner::all().find(|runner| runner.is_imported_by(code)),
    };
    runner.map(|runner| runner.name)
}
