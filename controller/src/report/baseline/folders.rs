//! Tells one application's folder from a folder that many share. All paths here are spelled as in a baseline.

/// Whether many programs keep their files in this folder, or it holds credentials. No wildcard is written to cover one.
pub fn is_shared(folder: &str) -> bool {
    match folder.split('/').collect::<Vec<_>>()[..] {
        ["~" | "." | ".." | ".git" | "$TMPDIR" | "$XDG_RUNTIME_DIR"] => true,
        // A folder beside the project is likely to be another project.
        ["..", _] => true,
        ["~", name] => SHARED_IN_HOME.iter().any(|shared| shared.eq_ignore_ascii_case(name)),
        ["~", ".local", "share" | "state" | "bin" | "lib"] | ["~", ".var", "app"] | ["~", "Library", _] => true,
        [""] | ["", _] | ["", "usr", "local", _] | ["", "run", "user", _] => true,
        ["", "home" | "Users" | "usr" | "var" | "mnt" | "media" | "Volumes" | "Library", _] => true,
        ["", "run", "user"] | ["", "dev", "shm"] | ["", "private", _] | ["", "private", "var", _] => true,
        // Another user's home is laid out like this one.
        ["", "home" | "Users", _, ref rest @ ..] | ["", "root", ref rest @ ..] => {
            is_shared(&format!("~/{}", rest.join("/")))
        }
        _ => false,
    }
}

#[rustfmt::skip]
const SHARED_IN_HOME: &[&str] = &[
    ".cache", ".config", ".local", ".var", "Applications", "Library", "bin", "snap",
    ".aws", ".gnupg", ".kube", ".ssh",
    "Desktop", "Documents", "Downloads", "Movies", "Music", "Pictures", "Videos",
    "code", "dev", "git", "projects", "repos", "src", "work", "workspace",
];

pub fn parent(path: &str) -> Option<&str> {
    Some(path.rsplit_once('/')?.0)
}

/// The folders above a path, outermost first.
pub fn above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

pub fn is_below(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

/// The outermost part of a path that is not shared, such as `~/.config/acme`. It may be the whole path.
pub fn application(path: &str) -> Option<&str> {
    above(path).chain([path]).find(|folder| !is_shared(folder))
}

/// The application's folder that a path is in.
pub fn application_around(path: &str) -> Option<&str> {
    above(path).find(|folder| !is_shared(folder))
}

/// Whether a pattern could be about any application, as `~/*` and `~/.config/*/log` are.
pub fn is_vague(pattern: &str) -> bool {
    let name = application(pattern).and_then(|folder| folder.rsplit('/').next());
    name.is_some_and(|name| name.contains('*') && !name.contains(char::is_alphanumeric))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_applications_folder_is_the_first_that_is_not_shared() {
        let rows = [
            ("~/.acme/a/b", Some("~/.acme")),
            ("~/.local/share/acme/a", Some("~/.local/share/acme")),
            ("~/Library/Application Support/Acme/a", Some("~/Library/Application Support/Acme")),
            ("/home/ada/.config/acme/a", Some("/home/ada/.config/acme")),
            ("/var/lib/acme/a", Some("/var/lib/acme")),
            ("golden/a", Some("golden")),
            ("~/.config/a", None),
            ("~/.ssh/config", None),
            ("../other/a", None),
            ("/etc/a", None),
            ("a", None),
        ];
        for (path, folder) in rows {
            assert_eq!(application_around(path), folder, "{path}");
        }
    }
}
