//! Walks a thread's stack outwards, to the first frame that is the project's.

use std::collections::HashMap;
use std::rc::Rc;

use testfence_policy::wire::Registers;

use super::binary::{Binaries, Binary};
use super::process::{Mapping, Thread};
use super::sources::Sources;
use super::unwind::{self, Frame};
use crate::model::SourceLine;
use crate::os::{self, Pid};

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

impl Walker {
    pub fn new(sources: Sources) -> Self {
        Self { sources, binaries: Binaries::default(), spaces: HashMap::new() }
    }

    pub fn source_line(&mut self, tid: Pid, registers: Option<Registers>) -> Option<SourceLine> {
        let thread = Thread::open(tid)?;
        let innermost = match registers {
            Some(Registers { pc, sp, fp }) => Frame { pc, sp, fp: Some(fp) },
            None => thread.position().map(|(pc, sp)| Frame { pc, sp, fp: None })?,
        };
        if self.binaries.clear_if_full() || self.spaces.len() >= MAX_THREADS {
            self.spaces.clear();
        }
        // Try the cached mappings first, and read them again only if they are stale.
        let cached = self.spaces.remove(&tid);
        let fresh = std::iter::once_with(|| AddressSpace { mappings: thread.mappings(), loaded: HashMap::new() });
        for mut space in cached.into_iter().chain(fresh) {
            if let Ok(found) = self.walk(&thread, &mut space, innermost) {
                self.spaces.insert(tid, space);
                return found;
            }
        }
        None
    }

    fn walk(
        &mut self,
        thread: &Thread,
        space: &mut AddressSpace,
        innermost: Frame,
    ) -> Result<Option<SourceLine>, Stale> {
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
                return Ok(python.source_line(thread, bias, (stack, frame.sp), &mut self.sources));
            }
            if site.line.is_some() {
                return Ok(site.line.clone());
            }
            match site.step.and_then(|step| step.apply(thread, frame)) {
                Some(outer) => frame = outer,
                None => break,
            }
        }
        Ok(self.main_python_thread(thread, space, innermost.sp))
    }

    /// Reads the Python frames of the main thread directly. This is the fallback when the walk stops before it reaches
    /// the interpreter, in an extension that can't be unwound.
    fn main_python_thread(&mut self, thread: &Thread, space: &mut AddressSpace, sp: u64) -> Option<SourceLine> {
        let is_python = |path: &std::path::Path| {
            let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            name.trim_start_matches("lib").starts_with("python")
        };
        if !is_python(&os::executable(thread.tid).ok().flatten()?) {
            return None;
        }
        let candidates = space.mappings.iter().filter(|mapping| mapping.is_code && is_python(&mapping.name));
        let addresses: Vec<_> = candidates.map(|mapping| mapping.range.start).collect();
        addresses.into_iter().find_map(|address| {
            let (binary, bias) = space.binary_at(address, thread, &mut self.binaries, &self.sources).ok()??;
            let stack = Mapping::find(&space.mappings, sp).filter(|stack| stack.is_main_stack())?;
            binary.python.as_ref()?.source_line(thread, bias, (stack, sp), &mut self.sources)
        })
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
