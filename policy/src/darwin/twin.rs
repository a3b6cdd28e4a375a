//! Where a program's *twin* is: a copy with an ad hoc signature, into which dyld will insert a library.
//!
//! ```text
//! twin-HASH/program               a link that holds the twin's whole path
//! twin-HASH/root/usr/local/bin/uv the twin, at its original's path
//! ```

/// The link, in a twin's directory, to the twin itself.
pub const TWIN_LINK: &str = "program";
/// The folder, in a twin's directory, that stands for the root.
pub const TWIN_ROOT: &str = "root";
pub const TWIN_PREFIX: &str = "twin-";
const NAME_LEN: usize = TWIN_PREFIX.len() + 16;

/// What changes when a program is upgraded.
#[derive(Clone, Copy)]
pub struct FileVersion {
    pub inode: u64,
    pub size: u64,
    /// In seconds and nanoseconds.
    pub modified: (i64, i64),
}

/// The name of a twin's directory, which is beside the runs' own.
///
/// `place` is the program's real path, since a hard link or a moved file has other files beside it. It is empty for a
/// system program, which looks for none.
pub fn twin_directory(version: FileVersion, place: &[u8]) -> [u8; NAME_LEN] {
    let FileVersion { inode, size, modified: (seconds, nanoseconds) } = version;
    let values =
        [inode, size, seconds as u64, nanoseconds as u64].into_iter().chain(place.iter().map(|&byte| byte.into()));
    let hash = values.fold(0, |hash: u64, value| (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29));
    let mut name = *b"twin-0000000000000000";
    for (index, digit) in name.iter_mut().skip(TWIN_PREFIX.len()).enumerate() {
        *digit = b"0123456789abcdef"[(hash >> (4 * index)) as usize & 15];
    }
    name
}

/// The path of the original, if this is the path of a twin. It is the end of that path.
pub fn original_of(path: &[u8]) -> Option<&[u8]> {
    (0..path.len()).find_map(|start| {
        let name = path.get(start..)?.strip_prefix(b"/")?.strip_prefix(TWIN_PREFIX.as_bytes())?;
        let (hash, rest) = name.split_at_checked(NAME_LEN - TWIN_PREFIX.len())?;
        let original = rest.strip_prefix(b"/")?.strip_prefix(TWIN_ROOT.as_bytes())?;
        (hash.iter().all(u8::is_ascii_hexdigit) && original.starts_with(b"/")).then_some(original)
    })
}

/// What comes before the path in the string that [`name_original`] changes.
pub const PATH_KEY: &[u8] = b"executable_path=";

/// Makes a twin take itself for its original. `entry` is the first of the strings that the kernel gives a program after
/// its environment. Go reads its own path there, and dyld answers `_NSGetExecutablePath` from it.
pub fn name_original(entry: &mut [u8]) {
    let Some((_, path)) = entry.split_at_mut_checked(PATH_KEY.len()).filter(|(key, _)| *key == PATH_KEY) else {
        return;
    };
    let Some(len) = original_of(path).map(<[u8]>::len) else { return };
    path.copy_within(path.len() - len.., 0);
    // Whoever reads this process's arguments from outside finds them after the path and any number of NULs.
    path.iter_mut().skip(len).for_each(|byte| *byte = 0);
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWIN: &str = "/private/var/tmp/testfence-501/twin-0123456789abcdef/root/Users/ada/.local/bin/uvx";

    #[test]
    fn an_upgraded_or_moved_program_gets_a_new_twin() {
        let programs = [
            (1, 2, (3, 0), "/a/uv"),
            (2, 2, (3, 0), "/a/uv"),
            (1, 3, (3, 0), "/a/uv"),
            (1, 2, (4, 0), "/a/uv"),
            (1, 2, (3, 1), "/a/uv"),
            (2, 1, (3, 0), "/a/uv"),
            (1, 2, (3, 0), "/b/uv"),
        ];
        let names = programs.map(|(inode, size, modified, path)| {
            twin_directory(FileVersion { inode, size, modified }, path.as_bytes())
        });
        assert_eq!(std::collections::BTreeSet::from(names).len(), names.len());
    }

    #[test]
    fn only_a_twins_path_has_an_original() {
        assert_eq!(original_of(TWIN.as_bytes()), Some(&b"/Users/ada/.local/bin/uvx"[..]));
        for path in
            ["/bin/sh", "/twin-peaks/root/x", "/twin-0123456789abcdeg/root/x", "/twin-0123456789abcdef/rooted/x"]
        {
            assert_eq!(original_of(path.as_bytes()), None, "{path}");
        }
    }

    #[test]
    fn a_twin_is_given_its_originals_path_and_any_other_program_keeps_its_own() {
        let renamed = |entry: &str| {
            let mut entry = entry.as_bytes().to_vec();
            name_original(&mut entry);
            String::from_utf8(entry).unwrap()
        };
        let entry = renamed(&format!("executable_path={TWIN}"));
        assert_eq!(entry.trim_end_matches('\0'), "executable_path=/Users/ada/.local/bin/uvx");
        for entry in ["executable_path=/bin/sh", &format!("another_key_here={TWIN}"), ""] {
            assert_eq!(renamed(entry), entry);
        }
    }
}
