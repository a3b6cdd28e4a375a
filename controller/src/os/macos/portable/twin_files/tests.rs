//! These work on real programs for macOS, which `scripts/macos_programs` fetches.

use std::os::unix::fs::PermissionsExt;

use object::{Object, ObjectSegment};
use tempfile::TempDir;

use super::*;

fn real(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools/macos-programs").join(name)
}

fn image_of(path: &Path) -> Image {
    let file = File::open(path).unwrap();
    Image::read(Cpu::Arm64, &|offset, buffer| file.read_at(buffer, offset).unwrap())
}

/// Stands in for codesign, as far as testfence reads a signature: it leaves only the flag that says "ad hoc".
fn clear_flags(copy: &Path) -> io::Result<()> {
    let mut bytes = fs::read(copy)?;
    let directory = memchr::memmem::rfind(&bytes, b"\xfa\xde\x0c\x02").unwrap();
    bytes[directory + 12..][..4].copy_from_slice(&2_u32.to_be_bytes());
    fs::write(copy, bytes)
}

/// A user's directory, and a place where programs are installed.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        fs::create_dir(machine.path("base")).unwrap();
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Like an installer, it makes a new file.
    fn install(&self, program: &str, name: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::copy(real(program), self.path("new")).unwrap();
        fs::rename(self.path("new"), &path).unwrap();
        path
    }

    fn make_twin(&self, path: &Path, sign: fn(&Path) -> io::Result<()>) -> io::Result<PathBuf> {
        let file = File::open(path).unwrap();
        let original = Original::new(&file, path, image_of(path)).unwrap();
        original.make_twin(&self.path("base"), Cpu::Arm64, &sign)?;
        Ok(find(&original.twin_directory(&self.path("base"))).unwrap())
    }

    fn count_in_base(&self) -> usize {
        fs::read_dir(self.path("base")).unwrap().count()
    }
}

#[test]
#[ignore = "needs scripts/macos_programs; .ci/steps/macos runs it"]
fn uv_and_turbo_get_twins_with_the_same_code_that_lead_back_to_them() {
    for name in ["uv", "uvx", "turbo"] {
        assert!(matches!(image_of(&real(name)), Image::Hardened(_)), "{name}");
        let machine = Machine::new();
        let original = machine.install(name, &format!("bin/{name}"));
        let twin = machine.make_twin(&original, clear_flags).unwrap();
        assert_eq!(image_of(&twin), Image::Open);
        assert_eq!(original_of(text::bytes(&twin)), Some(text::bytes(&original)));
        assert_ne!(twin.metadata().unwrap().permissions().mode() & 0o100, 0);

        let [original, twin] = [original, twin].map(|path| fs::read(path).unwrap());
        let [original, twin] = [&original, &twin].map(|bytes| object::File::parse(&**bytes).unwrap());
        let code = |file: &object::File| {
            let text = file.segments().find(|segment| segment.name() == Ok(Some("__TEXT")));
            text.unwrap().data().unwrap().to_vec()
        };
        assert!(code(&original) == code(&twin), "{name}");
    }
}

#[test]
#[ignore = "needs scripts/macos_programs; .ci/steps/macos runs it"]
fn a_twin_has_its_originals_neighbours_beside_it() {
    let machine = Machine::new();
    let uvx = machine.install("uvx", "tools/bin/uvx");
    for neighbour in ["tools/bin/uv", "tools/NOTICE", "private"] {
        fs::write(machine.path(neighbour), neighbour).unwrap();
    }
    let twin = machine.make_twin(&uvx, clear_flags).unwrap();
    let beside = |name| fs::read_to_string(twin.with_file_name(name)).ok();
    assert_eq!(beside("uv").as_deref(), Some("tools/bin/uv"));
    assert_eq!(beside("../NOTICE").as_deref(), Some("tools/NOTICE"));
    assert_eq!(beside("../../private"), None);
}

#[test]
#[ignore = "needs scripts/macos_programs; .ci/steps/macos runs it"]
fn a_twin_finds_a_library_as_far_up_as_its_load_commands_reach() {
    let machine = Machine::new();
    let program = machine.install("uvx", "a/b/c/uvx");
    let (mut bytes, library) = (fs::read(&program).unwrap(), b"/usr/lib/libSystem.B.dylib");
    let name = memchr::memmem::find(&bytes, library).unwrap();
    bytes[name..][..library.len()].copy_from_slice(b"@loader_path/../../x.dylib");
    fs::write(&program, bytes).unwrap();
    fs::write(machine.path("a/x.dylib"), "").unwrap();
    assert!(machine.make_twin(&program, clear_flags).unwrap().with_file_name("../../x.dylib").exists());
}

#[test]
#[ignore = "needs scripts/macos_programs; .ci/steps/macos runs it"]
fn the_twins_of_upgraded_and_removed_programs_go_and_no_other_file_does() {
    let machine = Machine::new();
    let paths = ["upgraded", "removed", "kept"].map(|name| machine.install("uvx", &format!("bin/{name}")));
    let [old, of_removed, of_kept] = paths.each_ref().map(|path| machine.make_twin(path, clear_flags).unwrap());
    machine.install("uvx", "bin/upgraded");
    fs::remove_file(&paths[1]).unwrap();
    let new = machine.make_twin(&paths[0], clear_flags).unwrap();
    assert_eq!([old, of_removed, of_kept, new].map(|twin| twin.exists()), [false, false, true, true]);
    assert_eq!(machine.count_in_base(), 2);
    assert!(paths[0].exists() && paths[2].exists());
}

#[test]
#[ignore = "needs scripts/macos_programs; .ci/steps/macos runs it"]
fn nothing_is_kept_if_signing_fails_or_leaves_the_copy_hardened() {
    let machine = Machine::new();
    let program = machine.install("uvx", "bin/uvx");
    assert!(machine.make_twin(&program, |_| Err(io::ErrorKind::NotFound.into())).is_err());
    assert!(machine.make_twin(&program, |_| Ok(())).is_err());
    assert_eq!(machine.count_in_base(), 0);
}

#[test]
fn an_applications_program_and_a_fetcher_of_secrets_stay_as_they_are() {
    let known =
        ["/Applications/Firefox.app/Contents/MacOS/firefox", "/usr/local/bin/op", "/bin/docker-credential-desktop"];
    assert!(known.iter().all(|path| is_known_by_its_signature(Path::new(path))));
    assert!(
        !["/opt/op/uv", "/opt/jdk.jdk/Contents/Home/bin/java"]
            .iter()
            .any(|path| is_known_by_its_signature(Path::new(path)))
    );
}

#[test]
fn a_download_is_approved_only_if_its_flags_say_so() {
    assert!(is_approved(b"01c1;607842eb;Homebrew Cask;"));
    assert!(!is_approved(b"0081;607842eb;Safari;") && !is_approved(b""));
}
