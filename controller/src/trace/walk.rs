//! Walks a thread's stack outwards, and collects the frames that are the project's.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::binary::{Binaries, Binary};
use super::frames::Frames;
use super::process::{Mapping, Thread};
use super::sources::Sources;
use super::unwind::{self, Frame};
use crate::os::{self, Pid, threads};

const MAX_FRAMES: usize = 200;
const MAX_THREADS: usize = 128;

pub struct Walker {
    sources: Sources,
    binaries: Binaries,
    /// Reading a thread's mappings costs more than the whole walk, so they are cached until they prove stale.
    spaces: HashMap<Pid, AddressSpace>,
}

struct AddressSpace {
    mappings: Vec<Mapping>,
    /// The binary and the load bias of each mapping, keyed by the mapping's start.
    loaded: HashMap<u64, Option<(Rc<Binary>, u64)>>,
}

/// The memory is not what the mappings say: there has been an exec or a `dlopen`, or the stack is garbled.
struct Stale;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Python,
    Go,
    /// Any other that has debug information, such as C or Rust.
    Native,
}

fn is_python(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.trim_start_matches("lib").starts_with("python")
}

/// The address of libc's record of a thread. The child of a `vfork` has none, and runs on its starter's stack.
fn record_of_thread(tid: Pid) -> Option<u64> {
    let of_starter = || threads::thread_record(threads::starter(os::process(tid).ok()??.parent, tid)?);
    threads::thread_record(tid).or_else(of_starter).map(|address| address as u64)
}

impl Walker {
    pub fn new(sources: Sources) -> Self {
        Self { sources, binaries: Binaries::default(), spaces: HashMap::new() }
    }

    /// The language of a process's program. `None` if it can have no line of the project's, as with a shell.
    pub fn language_of(&mut self, pid: Pid) -> Option<Language> {
        let program = os::executable(pid).ok()??;
        if is_python(&program) {
            return Some(Language::Python);
        }
        let binary =
            self.binaries.open(&Thread::open(pid)?.proc_path("exe"), || self.sources.is_installed(&program))?;
        if binary.python.is_some() {
            Some(Language::Python)
        } else if binary.is_go() {
            Some(Language::Go)
        } else {
            binary.has_dwarf.then_some(Language::Native)
        }
    }

    /// The frame that called `clone`, for a thread that is asleep in `posix_spawn`. libc has no unwind table for that part
    /// of `clone`.
    pub fn caller_of_clone(&mut self, thread: &Thread, clone: Frame) -> Option<Frame> {
        if unwind::IS_X86 {
            // It keeps only its return address on the stack.
            return Some(Frame::at(thread.word(clone.sp, 0)?, clone.sp + 8));
        }
        // It keeps nothing there. But its caller is known, and is unwound alike from any of its calls.
        let mut space = AddressSpace { mappings: thread.mappings(), loaded: HashMap::new() };
        let (libc, bias) = space.binary_at(clone.pc, thread, &mut self.binaries, &self.sources).ok()??;
        Some(Frame::at(libc.site_in_spawn()?.wrapping_add(bias), clone.sp))
    }

    pub fn frames(&mut self, thread: &Thread, innermost: Frame) -> Frames {
        if self.binaries.clear_if_full() || self.spaces.len() >= MAX_THREADS {
            self.spaces.clear();
        }
        // Try the cached mappings first, and read them again only if they are stale.
        let cached = self.spaces.remove(&thread.tid);
        let fresh = std::iter::once_with(|| AddressSpace { mappings: thread.mappings(), loaded: HashMap::new() });
        let mut frames = Frames::default();
        for mut space in cached.into_iter().chain(fresh) {
            frames = Frames::default();
            if self.walk(thread, &mut space, innermost, &mut frames).is_ok() {
                self.spaces.insert(thread.tid, space);
                break;
            }
        }
        // Even where the walk has failed further out, the frames before that are sound.
        frames
    }

    fn walk(
        &mut self,
        thread: &Thread,
        space: &mut AddressSpace,
        innermost: Frame,
        frames: &mut Frames,
    ) -> Result<(), Stale> {
        let mut frame = innermost;
        for depth in 0..MAX_FRAMES {
            let Some((binary, bias)) = space.binary_at(frame.pc, thread, &mut self.binaries, &self.sources)? else {
                break;
            };
            let site = self.binaries.site(&binary, frame.pc.wrapping_sub(bias), (thread, bias), &mut self.sources);
            let site = site.filter(|site| thread.array(frame.pc - site.code.len() as u64) == Some(site.code));
            let site = site.ok_or(Stale)?;
            if depth > 0 && !unwind::ends_in_call(&site.code) {
                break;
            }
            if let Some(python) = &binary.python {
                let stack = Mapping::find(&space.mappings, frame.sp).ok_or(Stale)?;
                python.add_frames(thread, bias, (stack, frame.sp), &mut self.sources, frames);
                return Ok(());
            }
            frames.extend(&site.frames);
            if frames.is_full() {
                return Ok(());
            }
            match site.step.and_then(|step| step.apply(thread, frame)) {
                Some(outer) => frame = outer,
                None => break,
            }
        }
        self.add_python_frames_directly(thread, space, innermost.sp, frames);
        Ok(())
    }

    /// Reads a thread's Python frames directly. This is the fallback when the walk stops before it reaches
    /// the interpreter, in an extension that can't be unwound.
    fn add_python_frames_directly(
        &mut self,
        thread: &Thread,
        space: &mut AddressSpace,
        sp: u64,
        frames: &mut Frames,
    ) -> Option<()> {
        if !is_python(&os::executable(thread.tid).ok().flatten()?) {
            return None;
        }
        let candidates = space.mappings.iter().filter(|mapping| mapping.is_code && is_python(&mapping.name));
        let addresses: Vec<_> = candidates.map(|mapping| mapping.range.start).collect();
        let (binary, bias) = addresses.into_iter().find_map(|address| {
            let found = space.binary_at(address, thread, &mut self.binaries, &self.sources).ok()?;
            found.filter(|(binary, _)| binary.python.is_some())
        })?;
        let mut stack = Mapping::find(&space.mappings, sp)?.clone();
        if !stack.is_main_stack() {
            // The thread may be none of Python's, and share its mapping with one that is. libc's record ends its own part.
            stack.range.end = record_of_thread(thread.tid).filter(|record| stack.range.contains(record))?;
        }
        binary.python.as_ref()?.add_frames(thread, bias, (&stack, sp), &mut self.sources, frames)
    }
}

impl AddressSpace {
    /// The binary that is mapped at `address`, and its load bias. `None` for code with no file, such as a JIT's.
    fn binary_at(
        &mut self,
        address: u64,
        thread: &Thread,
        binaries: &mut Binaries,
        sources: &Sources,
    ) -> Result<Option<(Rc<Binary>, u64)>, Stale> {
        let mapping = Mapping::find(&self.mappings, address).filter(|mapping| mapping.is_code).ok_or(Stale)?;
        let load = || {
            let binary = binaries.open(&thread.file_of(mapping)?, || sources.is_installed(&mapping.name))?;
            binary.bias(mapping).map(|bias| (binary, bias))
        };
        Ok(self.loaded.entry(mapping.range.start).or_insert_with(load).clone())
    }
}
