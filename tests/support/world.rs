//! A scratch machine for one test.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use tempfile::TempDir;

use super::fixtures::tool_path;
use super::{Launch, Outcome, Snapshot, TESTFENCE, fixture, wait_until};

/// What a stand-in program prints, to show that it ran.
pub const STAND_IN_RAN: &str = "the stand-in ran";

/// A home, a project and a temp directory, removed when the test ends.
///
/// ```text
/// home/               $HOME, and so live
/// home/bin/           first on $PATH: stand-ins for real programs
/// home/code/project/  a git checkout, and the working directory
/// tmp/                $TMPDIR
/// ```
///
/// Methods take a *place*: `~/x` is in the home, `$TMPDIR/x` in the temp directory, `$WORLD/x`
/// beside them, and a relative path in the project.
pub struct World {
    root: String,
    _folder: TempDir,
}

impl World {
    pub fn new() -> Self {
        // Not the developer's TMPDIR: a socket's path has to be short.
        let folder = tempfile::Builder::new()
            .prefix("world-")
            .permissions(Permissions::from_mode(0o755))
            .tempdir_in("/tmp")
            .unwrap();
        let root = folder.path().canonicalize().unwrap().display().to_string();
        let world = Self { root, _folder: folder };
        for place in ["~/bin", ".", "$TMPDIR", "$WORLD/output"] {
            world.mkdir(place);
        }
        world.prepare("git init --quiet --template= --initial-branch=main");
        world
    }

    /// A world whose scripts can run the binary under test as `testfence`.
    pub fn with_testfence_on_path() -> Self {
        let world = Self::new();
        world.symlink(TESTFENCE, "~/bin/testfence");
        world
    }

    /// The absolute path of a place.
    pub fn path(&self, place: &str) -> String {
        let root = &self.root;
        let (first, rest) = place.split_at(place.find('/').unwrap_or(place.len()));
        match first {
            "" => place.to_owned(),
            "~" => format!("{root}/home{rest}"),
            "$TMPDIR" => format!("{root}/tmp{rest}"),
            "$WORLD" => format!("{root}{rest}"),
            "." => format!("{root}/home/code/project{rest}"),
            _ => format!("{root}/home/code/project/{place}"),
        }
    }

    /// Launches a command as `testfence --json FILE OPTIONS -- COMMAND`.
    pub fn guarded(&self, options: &[&str]) -> Launch<'_> {
        Launch::new(self, Some(options))
    }

    /// Launches a command with no guard.
    pub fn unguarded(&self) -> Launch<'_> {
        Launch::new(self, None)
    }

    /// Runs `testfence ARGUMENTS`, exactly as given.
    #[track_caller]
    pub fn testfence(&self, arguments: &[&str]) -> Outcome {
        self.unguarded().run(&[&[TESTFENCE], arguments].concat())
    }

    /// Runs a line of shell, unguarded, that has to succeed.
    #[track_caller]
    pub fn prepare(&self, script: &str) {
        self.unguarded().sh(script).assert_status(0);
    }

    /// Commits everything in the project.
    pub fn commit(&self) {
        self.prepare("git add --all && git commit --quiet --allow-empty --message=Commit");
    }

    /// The whole environment of a launched command.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("HOME", self.path("~")),
            ("TMPDIR", self.path("$TMPDIR")),
            ("WORLD", self.path("$WORLD")),
            ("PATH", format!("{}:{}", self.path("~/bin"), tool_path())),
            ("LANG", "C.UTF-8".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("GIT_AUTHOR_NAME", "Ada".into()),
            ("GIT_COMMITTER_NAME", "Ada".into()),
            ("EMAIL", "ada@example.invalid".into()),
        ]
    }

    /// Records the home, except the project inside it.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::take(&self.path("~"), &[&self.path(".")])
    }

    pub fn mkdir(&self, place: &str) {
        fs::create_dir_all(self.path(place)).unwrap();
    }

    /// Writes a file, making its folders.
    pub fn write(&self, place: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.make_room_for(place), contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, place: &str) -> String {
        fs::read_to_string(self.path(place)).unwrap_or_else(|error| panic!("{place}: {error}"))
    }

    pub fn exists(&self, place: &str) -> bool {
        fs::symlink_metadata(self.path(place)).is_ok()
    }

    /// Waits until a file holds a whole line, and returns that.
    #[track_caller]
    pub fn wait_for(&self, place: &str) -> String {
        let written = || fs::read(self.path(place)).is_ok_and(|text| text.ends_with(b"\n"));
        wait_until(&format!("{place} is written"), written);
        self.read(place).trim_end().to_owned()
    }

    /// Makes `link` a symlink to the absolute path of `target`.
    pub fn symlink(&self, target: &str, link: &str) {
        symlink(self.path(target), self.make_room_for(link)).unwrap();
    }

    /// Copies a program to a place. A child does the copying: a descriptor open for writing here
    /// could be inherited by another test's child, and running the copy would fail with `ETXTBSY`.
    pub fn install(&self, program: &str, place: &str) -> String {
        let path = self.path(place);
        self.unguarded().run(&["install", "-D", program, &path]).assert_status(0);
        path
    }

    /// Puts a program at a place, which prints [`STAND_IN_RAN`] and does nothing else.
    pub fn stand_in(&self, place: &str) -> String {
        self.install(&fixture("stand-in"), place)
    }

    /// Copies the contents of a folder under `tests/fixtures` into the project.
    pub fn copy_project(&self, folder: &str) {
        let contents = format!("{}/.", fixture(folder));
        self.unguarded().run(&["cp", "-R", &contents, "."]).assert_status(0);
    }

    pub(super) fn make_room_for(&self, place: &str) -> String {
        let path = self.path(place);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        path
    }
}
