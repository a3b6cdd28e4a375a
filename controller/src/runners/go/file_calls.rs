//! The part of Go's overlay that lets a test binary clear its commonest file calls by itself, with no round trip.
//!
//! It changes two packages that nearly all others depend on. Go compiles their direct importers again, once for each
//! build cache. It goes no further if those come out byte for byte as before, so the changed packages must keep their
//! files' names, their line numbers and the numbers of their symbols.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::{Overlay, read};
use crate::runners::Launch;
use crate::state::install::publish;
use crate::text;

/// The releases of Go 1 that this was tried with. In any other it might not compile, and it is only for speed.
const KNOWN_VERSIONS: RangeInclusive<u32> = 19..=26;

/// With a flag that has one of these in its name, a package may be built without its overlay, so that the rest no longer
/// links, or without the compiler flags that keep its importers as they were.
const CONFLICTING_FLAGS: [&str; 3] = ["cover", "gcflags", "toolexec"];

/// A package that wraps system calls.
struct Wrappers {
    package: &'static str,
    /// Its files that change, each with the adapter's file that is appended to it. Go builds only those for its target.
    /// No file may be new, since older versions of `go vet` read the real ones.
    files: &'static [(&'static str, &'static str)],
    /// The package's name for the pointer to a call's path.
    path: &'static str,
    /// Its names for the numbers of the calls that get a pass, each with the call's open flags.
    calls: [(&'static str, &'static str); 3],
}

const WRAPPERS: [Wrappers; 2] = [
    Wrappers {
        package: "syscall",
        files: &[
            ("zsyscall_linux_amd64.go", "syscall.go"),
            ("zsyscall_linux_arm64.go", "syscall.go"),
            ("asm_linux_amd64.s", "slot_amd64.s"),
            ("asm_linux_arm64.s", "slot_arm64.s"),
        ],
        path: "_p0",
        calls: [("SYS_OPENAT", "flags"), ("SYS_UNLINKAT", "0"), ("SYS_MKDIRAT", "0")],
    },
    Wrappers {
        package: "internal/syscall/unix",
        files: &[("at.go", "unix.go")],
        path: "p",
        calls: [("openatTrap", "flags"), ("unlinkatTrap", "0"), ("mkdiratTrap", "0")],
    },
];

/// Returns this part of the overlay, or says why it can't be had. `flags` are the names of the user's own.
pub fn overlay(root: &Path, flags: &[&str], launch: &Launch) -> Result<Overlay, String> {
    if let Some(flag) = flags.iter().find(|flag| CONFLICTING_FLAGS.iter().any(|name| flag.contains(name))) {
        return Err(format!("the command has {flag}"));
    }
    if !minor_version(&read(&root.join("VERSION"))?).is_some_and(|minor| KNOWN_VERSIONS.contains(&minor)) {
        return Err(format!("it is made for Go 1.{} to 1.{}", KNOWN_VERSIONS.start(), KNOWN_VERSIONS.end()));
    }
    let adapter = PathBuf::from(launch.adapter("go/file-calls")?);
    let mut overlay = Overlay::default();
    for wrappers @ Wrappers { package, .. } in &WRAPPERS {
        let mut names = Vec::new();
        for (file, addition) in wrappers.files {
            let (original, addition) = (root.join("src").join(package).join(file), read(&adapter.join(addition))?);
            let changed = wrappers.with_passes(read(&original)?);
            let changed = changed.ok_or(format!("the adapter does not know this version of {file}"))?;
            let copy = save(file, &(changed + after_package_clause(&addition)), launch)?;
            names.push(format!("{}=>$GOROOT/src/{package}/{file}", text::of(&copy)));
            overlay.files.push((original, copy));
        }
        // Without `-trimpath`, the compiler abbreviates Go's root in a file's name, but not in one that an overlay replaces.
        if !flags.contains(&"-trimpath") {
            overlay.flags.push(format!("-gcflags={package}=-trimpath={}", names.join(";")));
        }
    }
    Ok(overlay)
}

/// The 26 in `go1.26.3`.
fn minor_version(name: &str) -> Option<u32> {
    name.strip_prefix("go1.")?.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

/// Assembly has no such clause, and is taken whole.
fn after_package_clause(source: &str) -> &str {
    source.split_once("\npackage ").and_then(|(_, clause)| clause.split_once('\n')).map_or(source, |(_, rest)| rest)
}

/// Saves a changed file. Its path is in a flag, and so in the key of Go's cache, so it must be the same in each run.
/// It goes beside the runs' directories, and not among the adapters, where an outer run would take the write for a leak.
fn save(name: &str, source: &str, launch: &Launch) -> Result<PathBuf, String> {
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    let path = launch.run.with_file_name(format!("go-{:016x}-{name}", hasher.finish()));
    if !read(&path).is_ok_and(|saved| saved == source) {
        publish(&path, source.as_bytes(), 0o644).map_err(|cause| format!("can't write the overlay: {cause}"))?;
    }
    Ok(path)
}

impl Wrappers {
    /// Puts a pass into the sixth argument of each call that the file has. `None` if one has a form that is not known.
    fn with_passes(&self, mut source: String) -> Option<String> {
        for (number, flags) in self.calls {
            let Some(start) = source.find(&format!("({number},")) else { continue };
            let end = start + source[start..].find(")\n")?;
            let arguments = ["uintptr(dirfd),".to_owned(), format!("uintptr(unsafe.Pointer({})),", self.path)];
            let has_flags = flags == "0" || source[start..end].contains(&format!("uintptr({flags})"));
            if !has_flags || !arguments.iter().all(|argument| source[start..end].contains(argument)) {
                return None;
            }
            let pass = format!("testfencePass({number}, dirfd, {}, {flags})", self.path);
            if source[..start].ends_with("Syscall6") && source[..end].ends_with(", 0") {
                source.replace_range(end - 1..end, &pass);
            } else if source[..start].ends_with("Syscall") {
                source.insert_str(end, &format!(", 0, 0, {pass}"));
                source.insert(start, '6');
            } else {
                return None;
            }
        }
        Some(source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_of_an_unknown_form_leaves_the_package_alone() {
        let with_passes = |call: &str| WRAPPERS[0].with_passes(format!("{call}\n"));
        let arguments = "(SYS_MKDIRAT, uintptr(dirfd), uintptr(unsafe.Pointer(_p0)), uintptr(mode)";
        let expected = format!("Syscall6{arguments}, 0, 0, testfencePass(SYS_MKDIRAT, dirfd, _p0, 0))\n");
        assert_eq!(with_passes(&format!("Syscall{arguments})")), Some(expected.clone()));
        assert_eq!(with_passes(&format!("Syscall6{arguments}, 0, 0, 0)")), Some(expected));
        for unknown in [
            format!("Syscall6{arguments}, 0, 0, 10)"),
            format!("call{arguments})"),
            format!("Syscall{})", arguments.replace("_p0", "name")),
        ] {
            assert_eq!(with_passes(&unknown), None, "{unknown}");
        }
    }
}
