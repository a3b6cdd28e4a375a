//! The shim's table never clears a call that the judge would refuse. This tries random policies on
//! random trees of files and symlinks. No call is really made.

use std::ffi::{CStr, OsString};
use std::fs::{self, File, Permissions};
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fastrand::Rng;
use testfence_policy::buffer::PathBuffer;
use testfence_policy::call::{Address, At, Call, Change, Existing, Invocation, SocketUse};
use testfence_policy::plain::{FileSystem, Link, ProgramKind, QuickTest, RunState};
use testfence_policy::table::{STATUS_LEN, Table};

use super::members::Members;
use super::{Coverage, Judge, Verdict};
use crate::config::project::Project;
use crate::config::{Environment, Options, Settings};
use crate::model::Caller;
use crate::rules::Policy;
use crate::rules::table::{self, Extras};
use crate::{os, text};

const POLICIES: u64 = 60;
const CALLS_PER_POLICY: usize = 300;
/// So few that rules, files and calls often meet.
const NAMES: [&str; 7] = ["a", "b", ".env.c", "d.pem", "kubectl", ".git", "e.sqlite"];
const GLOBS: [&str; 6] = ["*", "*.pem", "**", ".*", "{a,b/a}", "?"];
const PLACES: [&str; 4] = ["home", "home/project", "tmp", "other"];
const ADDRESSES: [&str; 6] = ["81", "127.0.0.1", "127.0.0.1:82", "192.0.2.0/24", "192.0.2.7:81", "*:53"];

/// Answers the quick test's questions as the shim would, for this process.
struct ThisProcess;

fn absolute(dir: RawFd, path: &[u8]) -> PathBuf {
    os::name_of_start(os::own_pid(), dir).unwrap().join(text::path(path))
}

impl FileSystem for ThisProcess {
    const IS_CALLER: bool = true;

    fn path_of(&self, dir: i32, path: &mut PathBuffer) -> Option<()> {
        path.set(&[text::bytes(&os::name_of_start(os::own_pid(), dir)?)]).map(drop)
    }

    fn read_link(&self, dir: i32, path: &CStr, target: &mut PathBuffer) -> Link {
        match absolute(dir, path.to_bytes()).read_link() {
            Ok(found) => target.set(&[text::bytes(&found)]).map_or(Link::Unknown, |_| Link::Symlink),
            Err(error) => Link::of_error(error.raw_os_error().unwrap()),
        }
    }

    fn has_no_symlink(&self, dir: i32, path: &CStr) -> bool {
        os::has_no_symlink(&absolute(dir, path.to_bytes()))
    }

    fn is_open_for_writing(&self, _descriptor: i32) -> bool {
        false
    }

    fn is_missing_or_made_since(&self, dir: i32, path: &CStr, follow: bool, time: u64) -> bool {
        os::is_missing_or_made_since(&absolute(dir, path.to_bytes()), follow, time)
    }

    fn inspect_program(&self, dir: i32, path: &mut PathBuffer) -> ProgramKind {
        let file = absolute(dir, path.bytes());
        match if file.is_file() { os::interpreter_of(&file).unwrap() } else { None } {
            Some(interpreter) => {
                path.set(&[text::bytes(&interpreter)]).map_or(ProgramKind::Unknown, |_| ProgramKind::Script)
            }
            None => ProgramKind::Guarded,
        }
    }
}

struct Generator {
    random: Rng,
    root: PathBuf,
}

impl Generator {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    /// One to three names, each of which is now and then one of `extras`.
    fn names(&mut self, extras: &[&'static str]) -> String {
        let count = self.random.usize(1..=3);
        let name =
            |_| if !extras.is_empty() && self.random.u8(..4) == 0 { self.pick(extras) } else { self.pick(&NAMES) };
        Vec::from_iter((0..count).map(name)).join("/")
    }

    fn path(&mut self, extras: &[&'static str]) -> PathBuf {
        let (place, names) = (self.pick(&PLACES), self.names(extras));
        self.root.join(place).join(names)
    }

    /// Adds directories, programs, scripts and symlinks, or puts them in the place of what is there.
    fn change_tree(&mut self, changes: usize) {
        for _ in 0..changes {
            let (path, target) = (self.path(&[]), self.path(&[]));
            // A change below a symlink could land outside the scratch directory, and one below a file can't be made.
            if path.ancestors().skip(1).any(|above| above.is_symlink() || above.is_file()) {
                continue;
            }
            let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match self.random.u8(..6) {
                0 => fs::create_dir(&path).unwrap(),
                1 | 2 => symlink(target, &path).unwrap(),
                3 => symlink(self.names(&[".."]), &path).unwrap(),
                kind => {
                    fs::write(&path, if kind == 4 { format!("#!{}\n", target.display()) } else { String::new() })
                        .unwrap();
                    fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
                }
            }
        }
    }

    fn path_rules(&mut self, most: usize) -> Vec<OsString> {
        (0..self.random.usize(..=most)).map(|_| self.path(&GLOBS).into()).collect()
    }

    fn rules_from(&mut self, entries: &[&'static str]) -> Vec<OsString> {
        (0..self.random.usize(..2)).map(|_| self.pick(entries).into()).collect()
    }

    fn policy(&mut self) -> Policy {
        let options = Options {
            live: self.path_rules(4),
            allow: self.path_rules(4),
            live_read: self.path_rules(1),
            allow_read: self.path_rules(1),
            live_exec: self.rules_from(&["a", "b", "*.pem", "a b"]),
            allow_exec: self.rules_from(&["a", "kubectl"]),
            live_connect: self.rules_from(&ADDRESSES),
            allow_connect: self.rules_from(&ADDRESSES),
            offline: Some(self.random.bool()),
            protect_checkout: Some(self.random.u8(..4) == 0),
            protect_data: Some(self.random.u8(..3) == 0),
            ..Options::default()
        };
        // A home that is also the project or the temp directory has rules of its own.
        let home = self.pick(&["home", "home", "home/project", "tmp"]);
        let variables =
            [("HOME", self.root.join(home)), ("TMPDIR", self.root.join("tmp")), ("KUBECONFIG", self.path(&[]))];
        let environment = Environment::new(variables.map(|(name, value)| (name.into(), value.into())));
        let project = Project::around(self.root.join("home/project"), &environment).unwrap();
        Policy::new(Settings::for_project(&options, project).unwrap()).unwrap()
    }

    /// A path as a program might spell it: absolute, or relative to a descriptor.
    fn spelling(&mut self) -> Vec<u8> {
        const ODD: &[&str] = &["..", ".", "a/", "b/."];
        if self.random.bool() { text::bytes(&self.path(ODD)).to_vec() } else { self.names(ODD).into_bytes() }
    }

    fn call<'a>(&mut self, dir: RawFd, [one, other]: &'a [Vec<u8>; 2]) -> Call<'a> {
        use libc::{O_CREAT, O_EXCL, O_NOFOLLOW, O_RDONLY, O_RDWR, O_WRONLY};
        let (entry, other) = (At::new(dir, one, false), At::new(dir, other, false));
        match self.random.u8(..12) {
            0..3 => Call::open(
                dir,
                one,
                self.pick(&[O_RDONLY, O_RDWR, O_WRONLY | O_CREAT, O_CREAT | O_EXCL, O_RDWR | O_NOFOLLOW]),
            ),
            3..5 => Call::Change(self.pick(&[Change::Unlink, Change::Rmdir, Change::Mkdir, Change::Symlink]), entry),
            5 => {
                Call::Change(self.pick(&[Change::Chmod, Change::Truncate]), At { follow: self.random.bool(), ..entry })
            }
            6 => Call::Rename(entry, other, Existing::Replace),
            7 => Call::Exchange(entry, other),
            8 => Call::Link(At { follow: self.random.bool(), ..entry }, other),
            9..11 => Call::ExecWith(At { follow: true, ..entry }, Invocation::new(b"b", [b""; 2])),
            _ => {
                let ip = self.pick(&[Ipv4Addr::LOCALHOST, Ipv4Addr::UNSPECIFIED, Ipv4Addr::new(192, 0, 2, 7)]);
                let address = Address::Ip(ip.to_ipv6_mapped().octets(), self.pick(&[53, 81, 82, 6379]));
                Call::Socket(self.pick(&[SocketUse::Connect, SocketUse::Bind]), -1, address)
            }
        }
    }
}

/// Returns how many calls the table cleared, and how many the judge refused.
fn check(seed: u64, root: &Path) -> (usize, usize) {
    let mut generator = Generator { random: Rng::with_seed(seed), root: root.to_owned() };
    let directories = PLACES.map(|place| {
        fs::create_dir_all(root.join(place)).unwrap();
        File::open(root.join(place)).unwrap()
    });
    generator.change_tree(30);
    let policy = generator.policy();
    let beginning = SystemTime::now();
    let encoded =
        table::encode(&policy, &Extras { pass_key: Some(1), patches: &[], runners: &[], beginning, shadow: None });
    let run = RunState { table: Table::new(&encoded[STATUS_LEN..]), remounted: false };
    let quick_test = QuickTest { runs: [run].into_iter(), files: ThisProcess };
    let coverage = Coverage { kernel_lane: true, ..Coverage::default() };
    let judge = Judge::new(policy, Members::Descendants, coverage, beginning);
    // Tests change the tree after the table was made.
    generator.change_tree(8);

    let (mut cleared, mut refused) = (0, 0);
    for _ in 0..CALLS_PER_POLICY {
        let (paths, dir) = ([generator.spelling(), generator.spelling()], generator.random.usize(..PLACES.len()));
        let call = generator.call(directories[dir].as_raw_fd(), &paths);
        let refusal = match judge.judge(&Caller::own(), &call) {
            Verdict::Leak(finding) => Some(format!("{}: {}", finding.target, finding.because)),
            Verdict::Denied(errno) => Some(errno.to_string()),
            Verdict::Unknown(cause) => panic!("seed {seed}: {cause}"),
            Verdict::Gated(_) => Some("it goes through a gate".to_owned()),
            Verdict::DoneWithout => Some("it is done without".to_owned()),
            Verdict::Allowed | Verdict::Unguarded(_) | Verdict::KernelWouldRefuse(_) => None,
        };
        let is_cleared = quick_test.is_plain(&call);
        if let (true, Some(why)) = (is_cleared, &refusal) {
            let paths = paths.each_ref().map(|path| text::of_bytes(path));
            panic!("seed {seed}: the table cleared {} of {paths:?} from {}, but {why}", call.name(), PLACES[dir]);
        }
        cleared += usize::from(is_cleared);
        refused += usize::from(refusal.is_some());
    }
    (cleared, refused)
}

#[test]
fn the_table_never_clears_what_the_judge_would_refuse() {
    let (mut cleared, mut refused) = (0, 0);
    for seed in 0..POLICIES {
        let scratch = tempfile::tempdir().unwrap();
        // A few `..` in a path stay inside the scratch directory.
        let root = scratch.path().canonicalize().unwrap().join("1/2/3");
        let counts = check(seed, &root);
        (cleared, refused) = (cleared + counts.0, refused + counts.1);
    }
    let all = POLICIES as usize * CALLS_PER_POLICY;
    assert!(cleared > all / 10 && refused > all / 10, "of {all} calls, {cleared} were cleared and {refused} refused");
}
