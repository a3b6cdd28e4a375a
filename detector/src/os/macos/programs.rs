//! Starts a program that may keep the detector out.

use core::ffi::{CStr, c_int};
use core::mem::MaybeUninit;

use testfence_policy::auto::{DETECTOR_FILE, TWIN_COMMAND};
use testfence_policy::buffer::Buffer;
use testfence_policy::darwin::{
    Cpu, FileVersion, Image, Passage, SHEBANG_LEN, Shebang, TWIN_LINK, is_make_for_tests, twin_directory,
};

use crate::call::Call;
use crate::files::{self, File, Path};
use crate::lists::{List, with_list};
use crate::{handover, preload};

/// The file that the kernel would load.
struct Loaded {
    /// `None` if it may be run but not read.
    file: Option<File>,
    entry: libc::stat,
    image: Image,
}

impl Loaded {
    /// `None` for what the kernel would refuse.
    fn at(path: &CStr) -> Option<Self> {
        let mut entry = MaybeUninit::uninit();
        // SAFETY: the path is a C string, and success has filled the room.
        let entry: libc::stat = unsafe {
            if libc::access(path.as_ptr(), libc::X_OK) != 0 || libc::stat(path.as_ptr(), entry.as_mut_ptr()) != 0 {
                return None;
            }
            entry.assume_init()
        };
        if entry.st_mode & libc::S_IFMT != libc::S_IFREG {
            return None;
        }
        let file = File::open(path);
        let read = |file: &File| Image::read(Cpu::OWN, &|offset, buffer| file.read_at(offset, buffer));
        Some(Self { image: file.as_ref().map_or(Image::Other, read), file, entry })
    }

    fn passage(&self, path: &CStr, words: List) -> Passage {
        let is_setuid = self.entry.st_mode & (libc::S_ISUID | libc::S_ISGID) != 0;
        if self.file.is_some() {
            Passage::of(self.image, is_setuid, path.to_bytes(), words.words())
        } else {
            Passage::Closed
        }
    }

    /// Fills in the path of its twin, if it has one yet.
    #[inline(never)]
    fn find_twin(&self, twin: &mut Path) -> Option<()> {
        let mut place = [0_u8; libc::PATH_MAX as usize];
        // SAFETY: `F_GETPATH` wants this much room.
        let is_placed = matches!(self.image, Image::System(_))
            || unsafe { libc::fcntl(self.file.as_ref()?.number(), libc::F_GETPATH, place.as_mut_ptr()) } == 0;
        if !is_placed {
            return None;
        }
        let modified = (self.entry.st_mtime, self.entry.st_mtime_nsec);
        let version = FileVersion { inode: self.entry.st_ino, size: self.entry.st_size as u64, modified };
        let name = twin_directory(version, CStr::from_bytes_until_nul(&place).ok()?.to_bytes());
        // The detector's folder is in the shim's, and that is beside the twins.
        let own_folder = preload::own_path().to_bytes().strip_suffix(DETECTOR_FILE.as_bytes())?;
        let mut link = Buffer::<256>::new();
        let link = link.set(&[own_folder, b"../../", &name, b"/", TWIN_LINK.as_bytes()])?.as_c_str();
        twin.fill(|room| {
            // SAFETY: the path is a C string, and the room has this length.
            unsafe { libc::readlink(link.as_ptr(), room.as_mut_ptr().cast(), room.len()) }.try_into().ok()
        })?;
        files::is_program(twin).then_some(())
    }
}

/// Makes a call whose command is no runner's, or is none of the detector's business. Even then the detector must leave the
/// variables of a program that it can't enter, since dyld would end one of another architecture.
pub fn start_other(call: &Call, is_watched: bool) -> c_int {
    if !is_watched && !preload::has_detector(call.variables) {
        return call.unchanged();
    }
    // SAFETY: the caller gave libc this as a C string, and `Call::make` has seen that it is not null.
    let path = unsafe { CStr::from_ptr(call.name) };
    let (mut head, mut twin) = ([0; SHEBANG_LEN], Path::new());
    let mut loaded = Loaded::at(path);
    if let Some(Loaded { file: Some(file), image: Image::Other, .. }) = &loaded {
        file.read_at(0, &mut head);
    }
    let line = Shebang::parse(&mut head);
    // SAFETY: each word of the line has a NUL after it.
    let line_words = line.iter().flat_map(Shebang::words).map(|word| unsafe { CStr::from_ptr(word.as_ptr().cast()) });
    let program = line_words.clone().next().unwrap_or(path);
    if line.is_some() {
        loaded = Loaded::at(program);
    }
    let passage = loaded.as_ref().map_or(Passage::Direct, |loaded| loaded.passage(program, call.words));
    // This closes the file, which a child of `posix_spawn` could otherwise see.
    let has_twin = loaded.is_some_and(|loaded| passage == Passage::ByTwin && loaded.find_twin(&mut twin).is_some());

    let words = call.words.strings().map(|word| -> &CStr { word });
    let started = match passage {
        Passage::Direct if is_watched => Some(call.with_detector(call.name, call.words)),
        Passage::Direct => Some(call.unchanged()),
        _ if !is_watched => None,
        Passage::ByTwin if !has_twin => {
            let start = |testfence: &CStr, words| call.with_detector(testfence.as_ptr(), words);
            handover::with_testfence(TWIN_COMMAND, path, words, &start)
        }
        Passage::ByTwin if line.is_none() => Some(call.with_detector(twin.as_c_str().as_ptr(), call.words)),
        // The kernel would run the original interpreter, so this does what the kernel does.
        Passage::ByTwin => with_list(line_words.chain([path]).chain(words.skip(1)), |words| {
            call.with_detector(twin.as_c_str().as_ptr(), words)
        }),
        Passage::Closed => {
            if is_make_for_tests(program.to_bytes(), call.words.words()) {
                handover::warn("what make starts", "macOS keeps `testfence auto` out of its own make", "; use gmake");
            }
            None
        }
    };
    started.unwrap_or_else(|| start_without_detector(call))
}

/// The variable that says "below `auto`" goes too, so that a git hook or a shell further down starts `auto` again.
#[inline(never)]
fn start_without_detector(call: &Call) -> c_int {
    let start = |variables: List| {
        let kept = variables.strings().filter(|entry| *entry != c"TESTFENCE_AUTO=on");
        with_list(kept, |variables| (call.real)(call.name, call.words, variables))
    };
    preload::with_detector_removed(call.variables, &start).flatten().unwrap_or_else(|| call.unchanged())
}
