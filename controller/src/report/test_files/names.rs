//! Reads each runner's way of naming tests. A report does not say which runner named a test, so each way is tried.

use std::path::{Path, PathBuf};

use super::tree::{Language, Tree};
use super::{Place, Sought};

/// What may follow the file at the start of a name: pytest's, the adapters' own, and rustdoc's.
const SEPARATORS: [&str; 3] = ["::", " > ", " - "];
/// A Python script that is run directly is this module, whatever its file is called.
const MAIN: &str = "__main__.py";
const GO_PREFIXES: [&str; 4] = ["Test", "Example", "Fuzz", "Benchmark"];

pub fn find(test: &Sought, tree: &mut Tree) -> Option<Place> {
    // Those that read every file of a language come late.
    let ways = [starting_with_file, of_go, of_junit, of_unittest, of_cargo, of_ctest, by_stack];
    ways.into_iter().find_map(|way| way(test, tree))
}

/// The only one of these files, or else the one that is outermost on the leak's stack.
fn choose(mut files: Vec<PathBuf>, test: &Sought) -> Option<PathBuf> {
    files.sort();
    files.dedup();
    if files.len() <= 1 {
        return files.pop();
    }
    test.stack.iter().rev().map(|frame| PathBuf::from(&frame.file)).find(|file| files.contains(file))
}

/// The file that a runner has given by a relative path.
fn resolve(path: &str, test: &Sought, tree: &mut Tree) -> Option<PathBuf> {
    let exact = Vec::from_iter(test.folders.iter().filter_map(|folder| tree.file(folder.join(path))));
    if !exact.is_empty() {
        return choose(exact, test);
    }
    // rustdoc's paths start from the workspace, which is above the suite.
    let mut folders = test.suite.ancestors().chain([&*tree.project.cwd]);
    folders.find_map(|folder| tree.file(folder.join(path)))
}

fn with_line(file: PathBuf, outer: Option<&str>, name: &str, tree: &mut Tree) -> Place {
    let line = tree.definitions(&file).line_of(outer, name);
    (file, line)
}

fn without_parameters(name: &str) -> &str {
    name.split('[').next().unwrap_or(name)
}

fn is_identifier(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}

/// `tests/test_a.py::Case::test_b[1]`, `a.test.js > suite > b`, `test/a_test.rb > ATest#test_b`, `src/lib.rs - b (line 12)`
/// or just `t/a.t`.
fn starting_with_file(test: &Sought, tree: &mut Tree) -> Option<Place> {
    // A file's own name may have a separator in it.
    let mut ends = Vec::from_iter(SEPARATORS.iter().flat_map(|text| test.name.match_indices(text)).map(|(end, _)| end));
    ends.sort_unstable();
    let splits = ends.into_iter().chain([test.name.len()]).map(|end| test.name.split_at(end));
    let mut paths = splits.filter(|(path, _)| path.contains(['.', '/']));
    let (file, rest) = paths.find_map(|(path, rest)| Some((resolve(path, test, tree)?, rest)))?;

    let line = if let Some(rest) = rest.strip_prefix("::") {
        let mut names = without_parameters(rest).rsplit("::");
        let name = names.next()?;
        tree.definitions(&file).line_of(names.next(), name)
    } else if let Some(rest) = rest.strip_prefix(" > ") {
        line_of_title(&file, rest, tree)
    } else {
        rest.rsplit_once("(line ").and_then(|(_, rest)| rest.split(')').next()?.parse().ok())
    };
    Some((file, line))
}

/// `titles` is what follows the file in a name.
fn line_of_title(file: &Path, titles: &str, tree: &mut Tree) -> Option<u32> {
    let definitions = tree.definitions(file);
    let mut names = titles.rsplit(" > ");
    let (last, outer) = (names.next()?, names.next());
    if definitions.has(last) {
        return definitions.line_of(outer, last);
    }
    if let Some((class, method)) = last.split_once('#').or_else(|| last.rsplit_once("::"))
        && definitions.identifiers.contains_key(method)
    {
        return definitions.line_of(class.rsplit([':', '\\']).next(), method);
    }
    // RSpec joins the titles of an example's groups and its own with spaces.
    let mut endings = last.match_indices(' ').map(|(space, _)| &last[space + 1..]);
    let is_rspecs = file.extension().is_some_and(|extension| extension == "rb");
    definitions.line_of(None, endings.find(|ending| is_rspecs && definitions.titles.contains_key(*ending))?)
}

/// `com.acme.ATest#b`, `com.acme.ATest$Nested#b[1]`, or a class alone for its set-up.
fn of_junit(test: &Sought, tree: &mut Tree) -> Option<Place> {
    let (class, method) = without_parameters(test.name).split_once('#').unwrap_or((test.name, ""));
    let path = Vec::from_iter(class.split('$').next()?.split('.'));
    let (&name, package) = path.split_last().filter(|_| path.iter().all(|word| is_identifier(word)))?;
    if !name.starts_with(char::is_uppercase) {
        return None;
    }
    let mut files = tree.files_called(test.suite, Language::Jvm, name);
    // Kotlin's folders need not follow its packages, and a file may have other classes than the one of its name.
    let is_in_package = |file: &PathBuf| file.with_file_name("").ends_with(PathBuf::from_iter(package));
    if files.is_empty() && !method.is_empty() {
        files = tree.files_defining(test.suite, Language::Jvm, name);
    }
    if files.iter().any(is_in_package) {
        files.retain(is_in_package);
    }
    let innermost = class.rsplit(['.', '$']).next()?;
    Some(with_line(choose(files, test)?, Some(innermost), if method.is_empty() { innermost } else { method }, tree))
}

/// `TestA/b`. A subtest has its parent's line.
fn of_go(test: &Sought, tree: &mut Tree) -> Option<Place> {
    let function =
        test.name.split('/').next().filter(|name| GO_PREFIXES.iter().any(|start| name.starts_with(start)))?;
    let file = choose(tree.files_defining(test.suite, Language::Go, function), test)?;
    Some(with_line(file, None, function, tree))
}

/// `store::tests::b`, in a suite that is a crate's folder or the root file of one of its test binaries.
fn of_cargo(test: &Sought, tree: &mut Tree) -> Option<Place> {
    let path = Vec::from_iter(test.name.split("::"));
    let (&function, modules) = path.split_last().filter(|_| path.iter().all(|word| is_identifier(word)))?;
    let is_own_function = |name: &str| name.split_once("::").is_some_and(|(_crate, rest)| rest == test.name);
    if let Some(frame) = test.stack.iter().rev().find(|frame| frame.function.as_deref().is_some_and(is_own_function)) {
        return Some(with_line(tree.file(frame.file.clone().into())?, modules.last().copied(), function, tree));
    }

    let root_file = tree.file(test.suite.to_owned());
    let crate_around = |path: &Path, tree: &mut Tree| {
        path.ancestors().find(|folder| tree.file(folder.join("Cargo.toml")).is_some()).map(Path::to_owned)
    };
    let folder = crate_around(test.suite, tree)?;
    let mut files = tree.files_defining(&folder, Language::Rust, function);
    files.retain(|file| crate_around(file, tree).as_ref() == Some(&folder) && may_have_module(file, modules, tree));
    // Where several binaries have the test, each but the crate's own has its root file as its suite.
    let is_in_suite = |file: &PathBuf| match &root_file {
        Some(root) => file == root || !is_root_of_binary(file) && file.starts_with(root.with_file_name("")),
        None => file.starts_with(folder.join("src")),
    };
    if files.iter().any(is_in_suite) {
        files.retain(is_in_suite);
    }
    Some(with_line(choose(files, test)?, modules.last().copied(), function, tree))
}

fn is_root_of_binary(file: &Path) -> bool {
    let folder = file.with_file_name("");
    ["lib.rs", "main.rs"].iter().any(|name| file.ends_with(name))
        || folder.ends_with("src/bin")
        || ["tests", "examples", "benches"]
            .iter()
            .any(|name| folder.ends_with(name) && !folder.iter().any(|name| name == "src"))
}

/// Whether a Rust file can hold the module with this path: its own path gives the start, and `mod` items the rest.
fn may_have_module(file: &Path, modules: &[&str], tree: &mut Tree) -> bool {
    let own = if file.ends_with("mod.rs") { file.with_file_name("") } else { file.with_extension("") };
    let definitions = tree.definitions(file);
    (0..=modules.len()).map(|len| modules.split_at(len)).any(|(by_path, inline)| {
        let has_path =
            if by_path.is_empty() { is_root_of_binary(file) } else { own.ends_with(PathBuf::from_iter(by_path)) };
        has_path && inline.iter().all(|module| definitions.has(module))
    })
}

/// A name in `add_test`, or one that CMake has discovered in a binary of GoogleTest's or Catch2's.
fn of_ctest(test: &Sought, tree: &mut Tree) -> Option<Place> {
    tree.file(test.suite.join("CMakeLists.txt"))?;
    let file = choose(tree.files_defining(test.suite, Language::CMake, test.name), test)?;
    Some(with_line(file, None, test.name, tree))
}

/// `pkg.test_a.Case.test_b`, or `setUpModule (pkg.test_a)` and the like for set-up.
fn of_unittest(test: &Sought, tree: &mut Tree) -> Option<Place> {
    let (dotted, set_up) = match test.name.strip_suffix(')').and_then(|rest| rest.split_once(" (")) {
        Some((function, owner)) => (owner, Some(function)),
        None => (test.name, None),
    };
    let path = Vec::from_iter(dotted.split('.').chain(set_up));
    if !path.iter().all(|word| is_identifier(word)) {
        return None;
    }
    let (function, outer) = (path.last()?, path.iter().rev().nth(1).copied());
    // The module's name may end at any dot. The adapter has said from which folder it was imported.
    let mut modules = (1..path.len()).rev().map(|len| (path[..len].join("/") + ".py", path[len]));
    let file =
        modules.clone().filter(|(module, _)| module != MAIN).find_map(|(module, _)| resolve(&module, test, tree));
    let file = file.or_else(|| modules.find_map(|(module, item)| search_for_module(&module, item, test, tree)))?;
    Some(with_line(file, outer, function, tree))
}

/// Looks through the suite for a module that has this class or function.
fn search_for_module(module: &str, item: &str, test: &Sought, tree: &mut Tree) -> Option<PathBuf> {
    if module == MAIN {
        return choose(tree.files_defining(test.suite, Language::Python, item), test);
    }
    let mut files = tree.files_called(test.suite, Language::Python, Path::new(module).file_stem()?.to_str()?);
    files.retain(|file| file.ends_with(module));
    choose(files, test)
}

/// For any other name, such as a harness's own or one that a CMake function has made: the outermost frame in a file
/// that is called like a test's.
fn by_stack(test: &Sought, _: &mut Tree) -> Option<Place> {
    let is_tests = |file: &str| {
        let name = file.rsplit('/').next().unwrap_or(file).to_lowercase();
        name.contains("test") && name != "conftest.py"
    };
    let frame = test.stack.iter().rev().find(|frame| is_tests(&frame.file))?;
    Some((frame.file.clone().into(), None))
}
