//! A cache of parsed programs and libraries, and the look-up of an address in them.

#[cfg(target_arch = "x86_64")]
mod epilogue;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::rc::Rc;

use addr2line::Loader;
use object::elf::gnu_hash;
use object::read::elf::{ElfFile64, VersionTable};
use object::{NativeEndian, Object, ObjectSection, ObjectSegment, ReadCache};

use super::frames::Frames;
use super::process::{Mapping, Thread};
use super::sources::Sources;
use super::unwind::{Step, Tables};
use super::{arm64, go, python, run_functions};
use crate::model::SourceLine;

const MAX_BINARIES: usize = 32;
const MAX_TABLE_BYTES: usize = 16 << 20;
/// Debug information takes time to load in proportion to its binary, and a leaking test waits for that. An installed
/// binary hardly ever has a line of the project's, so it is worth the wait only up to this size.
const MAX_INSTALLED_BYTES: u64 = 4 << 20;

pub type Elf<'a> = ElfFile64<'a, NativeEndian, &'a ReadCache<&'a File>>;

/// A file's device, inode, size and modification time (seconds and nanoseconds).
type FileId = (u64, u64, u64, i64, i64);

/// What is known about one return address.
pub struct Site {
    /// The code just before the address.
    pub code: [u8; 16],
    pub step: Option<Step>,
    pub frames: Frames,
}

pub struct Section {
    pub address: u64,
    pub bytes: Vec<u8>,
}

pub struct Binary {
    identity: FileId,
    file: File,
    /// The range in the file, and the address, of each loaded segment.
    segments: Vec<(Range<u64>, u64)>,
    tables: Option<Tables>,
    pub has_dwarf: bool,
    /// The address range of C's `system`. Few binaries have it, and it is looked for on first use.
    system: OnceCell<Option<Range<u64>>>,
    go_sections: Option<go::Sections>,
    go: OnceCell<go::Module>,
    pub python: Option<python::Runtime>,
    sites: RefCell<HashMap<u64, Rc<Site>>>,
}

#[derive(Default)]
pub struct Binaries {
    cache: HashMap<FileId, Option<Rc<Binary>>>,
    /// Debug information is large, and only a new site needs it, so only the latest is kept.
    dwarf: Option<(FileId, Option<Loader>)>,
}

fn identity(file: &std::fs::Metadata) -> FileId {
    (file.dev(), file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

impl Binaries {
    /// Empties the cache if it has grown too large, and returns whether it did.
    pub fn clear_if_full(&mut self) -> bool {
        let sizes = self.cache.values().flatten().flat_map(|binary| &binary.tables).map(Tables::size);
        // The largest binary does not count, so that one huge binary is not read again for each leak.
        let (sum, largest) = sizes.fold((0, 0), |(sum, largest), size| (sum + size, size.max(largest)));
        let is_full = self.cache.len() > MAX_BINARIES || sum - largest > MAX_TABLE_BYTES;
        if is_full {
            *self = Self::default();
        }
        is_full
    }

    pub fn open(&mut self, path: &Path, is_installed: impl FnOnce() -> bool) -> Option<Rc<Binary>> {
        let found = path.metadata().ok().filter(|found| found.is_file())?;
        let read = || {
            let mut binary = Binary::read(File::open(path).ok()?)?;
            if found.len() > MAX_INSTALLED_BYTES && is_installed() {
                binary.has_dwarf = false;
            }
            Some(Rc::new(binary))
        };
        self.cache.entry(identity(&found)).or_insert_with(read).clone()
    }

    /// Looks up a return address, given without the load bias. `thread` has the binary loaded at `bias`.
    pub fn site(
        &mut self,
        binary: &Binary,
        address: u64,
        (thread, bias): (&Thread, u64),
        sources: &mut Sources,
    ) -> Option<Rc<Site>> {
        if let Some(site) = binary.sites.borrow().get(&address) {
            return Some(site.clone());
        }
        let code = binary.code(address.checked_sub(16)?..address)?.try_into().ok()?;
        // The result is cached, so it must not come from a thread that has since run another program.
        if thread.array(address.wrapping_add(bias) - 16)? != code {
            return None;
        }
        // The address after a call may belong to the next line, or the next function.
        let call = address - 1;
        let mut frames = Frames::default();
        let step = match binary.go(thread, bias).and_then(|module| module.function(thread, bias, call)) {
            Some(function) => {
                function.add_frames(call, sources, &mut frames);
                function.step(call)
            }
            None => {
                if let Some(dwarf) = self.dwarf(binary) {
                    add_frames_by_dwarf(dwarf, call, sources, &mut frames);
                }
                if binary.is_in_system(call) == Some(true) {
                    frames.note_running_child();
                }
                binary.step(address)
            }
        };
        let site = Rc::new(Site { code, step, frames });
        binary.sites.borrow_mut().insert(address, site.clone());
        Some(site)
    }

    fn dwarf(&mut self, binary: &Binary) -> Option<&Loader> {
        // The loader maps the file, and reading a mapped file that has been truncated would kill the controller.
        if !binary.has_dwarf || identity(&binary.file.metadata().ok()?) != binary.identity {
            return None;
        }
        self.dwarf.take_if(|(loaded, _)| *loaded != binary.identity);
        let load = || (binary.identity, Loader::new(format!("/proc/self/fd/{}", binary.file.as_raw_fd())).ok());
        let (_, loader) = self.dwarf.get_or_insert_with(load);
        loader.as_ref()
    }
}

/// Adds the frames at `address`, counting inlined functions. It stops at the first that can't be read.
fn add_frames_by_dwarf(dwarf: &Loader, address: u64, sources: &mut Sources, found: &mut Frames) -> Option<()> {
    let mut frames = dwarf.find_frames(address).ok()?;
    while let Some(frame) = frames.next().ok()? {
        let name = frame.function.as_ref().and_then(|function| function.demangle().ok());
        let file = frame.location.as_ref().and_then(|location| sources.project_path(Path::new(location.file?)));
        if let Some(file) = file {
            let readable = name.as_deref().filter(|name| !name.starts_with("_Z"));
            found.lines.push(SourceLine::new(&file, frame.location?.line?, readable));
        } else if name.is_some_and(|name| run_functions::is_rusts(&name)) {
            found.note_running_child();
        }
    }
    Some(())
}

/// Asks the loader's hash table whether the binary exports a symbol. `None` if it has no such table.
pub fn exports(elf: &Elf, name: &[u8]) -> Option<bool> {
    let (table, _) = elf.elf_section_table().gnu_hash(NativeEndian, elf.data()).ok()??;
    let symbols = elf.elf_dynamic_symbol_table();
    Some(table.find(NativeEndian, name, gnu_hash(name), None, symbols, &VersionTable::default()).is_some())
}

impl Binary {
    fn read(file: File) -> Option<Self> {
        let cache = ReadCache::new(&file);
        let elf = Elf::parse(&cache).ok()?;
        let section = |name| {
            let section = elf.section_by_name(name)?;
            Some(Section { address: section.address(), bytes: section.data().ok()?.to_vec() })
        };
        let segments = elf.segments().map(|segment| (segment.file_range(), segment.address()));
        let segments = segments.map(|((start, len), address)| (start..start.saturating_add(len), address)).collect();
        // Reading the name of every symbol of a large binary takes long, so first ask for one that every Python has.
        let python = if exports(&elf, b"_PyRuntime") == Some(false) { None } else { python::Runtime::find(&elf) };
        // A walk ends at the interpreter, so its own frames are of no interest.
        let frames = if python.is_none() { section(".eh_frame") } else { None };
        let tables = frames.map(|frames| Tables { frames, index: section(".eh_frame_hdr") });
        let has_dwarf = python.is_none() && elf.has_debug_symbols();
        let go_sections = go::Sections::find(&elf);
        let identity = identity(&file.metadata().ok()?);
        let (system, go, sites) = Default::default();
        Some(Self { identity, file, segments, tables, has_dwarf, system, go_sections, go, python, sites })
    }

    /// The load bias, which is added to the file's addresses to get the process's. `mapping` is one of its code.
    pub fn bias(&self, mapping: &Mapping) -> Option<u64> {
        // A mapping is whole pages, so it may have the edges of neighbouring segments too.
        let end = mapping.offset + (mapping.range.end - mapping.range.start);
        let overlap = |segment: &Range<u64>| segment.end.min(end).saturating_sub(segment.start.max(mapping.offset));
        let (segment, address) = self.segments.iter().max_by_key(|(segment, _)| overlap(segment))?;
        Some(mapping.range.start.wrapping_sub(mapping.offset).wrapping_add(segment.start).wrapping_sub(*address))
    }

    fn code(&self, range: Range<u64>) -> Option<Vec<u8>> {
        let (segment, address) = self.segments.iter().rfind(|(_, address)| *address <= range.start)?;
        let len = range.end.checked_sub(range.start).filter(|&len| len <= segment.end - segment.start)?;
        let mut code = vec![0; len as usize];
        self.file.read_exact_at(&mut code, segment.start.checked_add(range.start - address)?).ok().map(|()| code)
    }

    /// How to unwind the frame that has this return address.
    fn step(&self, address: u64) -> Option<Step> {
        let (call, read_code) = (address - 1, |range| self.code(range));
        match self.tables.as_ref().filter(|tables| tables.start_of_function(call).is_some()) {
            Some(tables) => tables.step(call, read_code),
            #[cfg(target_arch = "x86_64")]
            None if self.python.is_none() => epilogue::step(address, read_code),
            None => None,
        }
    }

    fn function(&self, name: &[u8]) -> Option<Range<u64>> {
        run_functions::find_function(&Elf::parse(&ReadCache::new(&self.file)).ok()?, name)
    }

    /// On arm64, a return address in the function behind `posix_spawn`, if this binary is libc.
    pub fn site_in_spawn(&self) -> Option<u64> {
        let rest_of_function = |start| self.code(start..self.tables.as_ref()?.end_of_function(start)?);
        arm64::first_return_address(self.function(b"posix_spawn")?.start, rest_of_function)
    }

    fn is_in_system(&self, address: u64) -> Option<bool> {
        let find = || self.function(b"system");
        let system = self.system.get_or_init(find).clone()?;
        if system.contains(&address) {
            return Some(true);
        }
        let function = self.tables.as_ref()?.start_of_function(address)?;
        Some(run_functions::is_system(system.start, &self.code(system)?, function))
    }

    pub fn is_go(&self) -> bool {
        self.go_sections.is_some()
    }

    fn go(&self, thread: &Thread, bias: u64) -> Option<&go::Module> {
        self.go.get().or_else(|| {
            let module = self.go_sections.as_ref()?.module(thread, bias)?;
            Some(self.go.get_or_init(|| module))
        })
    }
}
