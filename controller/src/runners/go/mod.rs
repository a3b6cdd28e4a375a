//! `go test`, which is built with an overlay over the `testing` package.

mod file_calls;

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use super::{Injection, Launch, VariableChange};
use crate::state::install::publish;
use crate::text;

/// A cached pass runs nothing, and so would hide every leak. The user's own `-count` comes later and wins.
const UNCACHED: &str = "-count=1";
/// The adapter puts `GOFLAGS` back from this, so it is set only along with the overlay.
const USERS_FLAGS: &str = "TESTFENCE_GOFLAGS";
const TESTING: &str = "src/testing/testing.go";

/// The files that Go reads in the place of others.
#[derive(Default)]
struct Overlay {
    /// Each path in Go's root, with the file that stands in for it.
    files: Vec<(PathBuf, PathBuf)>,
    /// What else Go must be told for them.
    flags: Vec<String>,
}

/// One file of the adapter. It is left out for a version of Go that lacks something that it needs.
struct Part {
    file: &'static str,
    /// Where its calls go in `testing.go`: each text is added after its anchor. They share a line with what is there,
    /// so that the line numbers in stack traces hold.
    edits: &'static [(&'static str, &'static str)],
    /// All else that it takes for granted: files in Go's root, each with texts that it must have.
    relies_on: &'static [(&'static str, &'static [&'static str])],
}

const MAIN_PART: Part = Part {
    file: "go/testfence.go",
    edits: &[
        ("\npackage testing", "; import testfenceSyscall \"syscall\""),
        ("\nfunc tRunner(t *T, fn func(t *T)) {", " testfenceBegin(&t.common);"),
        ("\nfunc (t *T) Parallel() {", " testfencePause(t); defer testfenceResume(t);"),
        (" examples []InternalExample) *M {", " testfenceStart(benchmarks, examples);"),
        ("\nfunc (m *M) Run() (code int) {", " defer testfenceRun(m)(&code);"),
    ],
    relies_on: &[
        (TESTING, &["\t\"fmt\"\n", "\t\"reflect\"\n", "\t\"runtime\"\n", "\t\"strconv\"\n", "\t\"sync\"\n"]),
        (TESTING, &["\tparent ", ") Cleanup(f func())", "\texitCode int", " benchmarks []InternalBenchmark,"]),
    ],
};

const FURTHER_PARTS: &[Part] = &[
    Part {
        file: "go/fuzz.go",
        edits: &[(
            " fuzzTargets []InternalFuzzTarget, examples []InternalExample) *M {",
            " testfenceWatchFuzzTargets(fuzzTargets);",
        )],
        relies_on: &[],
    },
    Part {
        file: "go/goroutines.go",
        edits: &[("\npackage testing", "; import testfenceUnsafe \"unsafe\"")],
        relies_on: &[
            (TESTING, &["\t\"os\"\n", "\t\"runtime/debug\"\n"]),
            ("src/runtime/proc.go", &["\nfunc getm() uintptr {"]),
            (
                "src/runtime/proflabel.go",
                &[" runtime/pprof.runtime_setProfLabel\n", " runtime/pprof.runtime_getProfLabel\n"],
            ),
        ],
    },
];

/// The `go` program that will build the tests, if this command runs some.
pub fn test_command<'a>(launch: &'a Launch) -> Option<&'a str> {
    let go = match launch.names().collect::<Vec<_>>()[..] {
        ["go", "test", ..] | ["go", "-C", _, "test", ..] | ["go", "tool", "gotestsum", ..] => &*launch.words[0],
        ["gotestsum", ..] => "go",
        _ => return None,
    };
    // A binary that is only built may be run anywhere, later, and to a fuzzer each input is a test.
    let mut flags = launch.words.iter().take_while(|word| *word != "-args").filter_map(|word| word.split('=').next());
    if flags.any(|flag| matches!(flag, "-c" | "-fuzz")) { None } else { Some(go) }
}

pub fn inject(launch: &Launch) -> Injection {
    // The variable hides what `go env -w` has saved.
    let given = launch.variable("GOFLAGS").filter(|flags| !flags.is_empty()).map(text::of);
    let theirs = given.clone().or_else(|| saved_flags(launch)).unwrap_or_default();
    if theirs.starts_with(UNCACHED) && theirs.contains(&text::of(launch.run)) {
        return Ok(Vec::new());
    }
    let overlay = match overlay(launch, &theirs) {
        Ok(flags) => format!(" {}", flags.join(" ")),
        Err(why) => {
            log::debug!("runner: it gets no adapter, and only its cache is turned off: {why}");
            String::new()
        }
    };
    let flags = format!("{UNCACHED}{overlay} {theirs}");
    let mut changes = vec![("GOFLAGS", Some(flags.trim_end().into()))];
    if !overlay.is_empty() {
        changes.push((USERS_FLAGS, Some(given.unwrap_or_default().into())));
    }
    Ok(changes)
}

/// Whether these changes build the adapter into Go's test binaries. It then can't fail to load.
pub fn compiles_adapter_in(changes: &[VariableChange]) -> bool {
    changes.iter().any(|(name, _)| *name == USERS_FLAGS)
}

fn saved_flags(launch: &Launch) -> Option<String> {
    let path = |name| launch.variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let configuration = if cfg!(target_os = "macos") {
        path("HOME").map(|home| home.join("Library/Application Support"))
    } else {
        path("XDG_CONFIG_HOME").or_else(|| Some(path("HOME")?.join(".config")))
    };
    let saved = fs::read_to_string(path("GOENV").or_else(|| Some(configuration?.join("go/env")))?).ok()?;
    saved.lines().find_map(|line| line.strip_prefix("GOFLAGS=")).map(Into::into)
}

/// The names of the flags in `GOFLAGS` and in the command, each with one dash.
fn flag_names<'a>(users_flags: &'a str, launch: &'a Launch) -> Vec<&'a str> {
    let words = users_flags.split_whitespace().map(|word| word.trim_start_matches(['"', '\'']));
    let words = words.chain(launch.words.iter().map(String::as_str)).filter(|word| word.starts_with('-'));
    let with_one_dash = words.map(|word| word.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(word));
    with_one_dash.filter_map(|word| word.split('=').next()).collect()
}

/// Writes the overlay for a toolchain, and returns the flags that make Go use it.
fn overlay(launch: &Launch, users_flags: &str) -> Result<Vec<String>, String> {
    let flags = flag_names(users_flags, launch);
    if flags.contains(&"-overlay") {
        return Err("the command has an -overlay of its own".to_owned());
    }
    let root = toolchain_root(launch).ok_or("Go's root was not found; set GOROOT")?;
    if text::of(&root).contains("/toolchain@") {
        return Err("Go refuses an overlay over a toolchain that it has downloaded into its module cache".to_owned());
    }
    let original = root.join(TESTING);
    let mut adapted = MAIN_PART.add_to(&read(&original)?, &root, launch)?;
    for part in FURTHER_PARTS {
        match part.add_to(&adapted, &root, launch) {
            Ok(longer) => adapted = longer,
            Err(why) => log::debug!("runner: its adapter goes without {}: {why}", part.file),
        }
    }

    let mut overlay = Overlay::default();
    if cfg!(target_os = "linux") {
        match file_calls::overlay(&root, &flags, launch) {
            Ok(part) => overlay = part,
            Err(why) => log::debug!("runner: all of its file calls take the kernel lane: {why}"),
        }
    }

    let mut hasher = DefaultHasher::new();
    (&root, &overlay.files).hash(&mut hasher);
    let source = launch.run.join(format!("testing-{:x}.go", hasher.finish()));
    let description = source.with_extension("json");
    overlay.files.push((original, source.clone()));
    let files = overlay.files.iter().map(|(original, copy)| (text::of(original), text::of(copy)));
    let replacements = serde_json::json!({ "Replace": BTreeMap::from_iter(files) });
    // Another `go test` of this run may be reading them.
    publish(&source, adapted.as_bytes(), 0o644)
        .and_then(|()| publish(&description, replacements.to_string().as_bytes(), 0o644))
        .map_err(|cause| format!("can't write the overlay: {cause}"))?;
    overlay.flags.push(format!("-overlay={}", text::of(description)));
    Ok(overlay.flags)
}

fn toolchain_root(launch: &Launch) -> Option<PathBuf> {
    match launch.variable("GOROOT").filter(|root| !root.is_empty()) {
        Some(root) => Some(root.into()),
        // The program is `ROOT/bin/go`.
        None => Some(launch.program(test_command(launch)?)?.ancestors().nth(2)?.to_owned()),
    }
}

fn read(path: &Path) -> Result<String, String> {
    fs::read_to_string(path).map_err(|cause| format!("can't read {}: {cause}", text::of(path)))
}

impl Part {
    /// Returns the text of `testing.go` with this part in it.
    fn add_to(&self, testing: &str, root: &Path, launch: &Launch) -> Result<String, String> {
        let unknown = |file| format!("the adapter does not know this version of {file}");
        for &(file, texts) in self.relies_on {
            let source = read(&root.join(file))?;
            if !texts.iter().all(|text| source.contains(text)) {
                return Err(unknown(file));
            }
        }
        self.spliced(testing, &read(launch.adapter(self.file)?.as_ref())?).ok_or_else(|| unknown(TESTING))
    }

    /// `None` if an anchor is missing.
    fn spliced(&self, testing: &str, own_source: &str) -> Option<String> {
        let mut source = testing.to_owned();
        for (anchor, addition) in self.edits {
            source.insert_str(source.find(anchor)? + anchor.len(), addition);
        }
        Some(source + own_source.split_once("\npackage testing\n")?.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_testing_package_is_left_alone() {
        assert_eq!(MAIN_PART.spliced("// Other.\npackage testing\n", "\npackage testing\n"), None);
    }
}
