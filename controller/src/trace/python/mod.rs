//! Reads CPython's frames. A waiting thread's frames can't change, so reading them does not need the GIL.

mod layout;
mod lines;
mod popen;

use std::collections::HashMap;
use std::iter::successors;

use object::{Object, ObjectSymbol};

use self::layout::{Layout, Position};
use super::binary::Elf;
use super::frames::Frames;
use super::process::{Mapping, Thread};
use super::run_functions;
use super::sources::Sources;
use crate::model::SourceLine;
use crate::text;

/// Other threads may change a list while it is read, and so make it a loop.
const MAX_LIST_LEN: usize = 5000;

/// How many frames are read after the project's first.
const MAX_OUTER_FRAMES: usize = 200;

/// The functions in which a pool's process takes its tasks. If it was forked, the frames further out are those of
/// whoever made the pool, who need not have asked for this task.
const POOL_LOOPS: [(&str, &str); 2] =
    [("multiprocessing/pool.py", "worker"), ("futures/process.py", "_process_worker")];

/// Offsets that all versions share.
const TYPE: u64 = 8;
const LENGTH: u64 = 16;
const BYTES: u64 = 32;
const STRING_STATE: u64 = 32;

/// The symbols of an interpreter's binary. Addresses are those in the file, without the load bias.
pub struct Runtime {
    state: u64,
    code_type: u64,
    int_type: u64,
    version: Version,
}

enum Version {
    Minor(u8),
    /// The address of `Py_Version`, which exists from 3.11 on.
    At(u64),
}

impl Runtime {
    pub fn find(elf: &Elf) -> Option<Self> {
        let defined = elf.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
        let named = defined.filter_map(|symbol| Some((symbol.name().ok()?, symbol.address())));
        let symbols: HashMap<_, _> = named.filter(|(name, _)| name.trim_start_matches('_').starts_with("Py")).collect();
        let version = match symbols.get("Py_Version") {
            Some(&address) => Version::At(address),
            None => {
                // Before 3.11, a version is recognised by a function that it was the first to export.
                let first_exports = [("Py_NewRef", 10), ("PyFrame_GetCode", 9), ("PyConfig_Clear", 8)];
                let (_, minor) = first_exports.into_iter().find(|(name, _)| symbols.contains_key(name))?;
                Version::Minor(minor)
            }
        };
        let [state, code_type, int_type] =
            ["_PyRuntime", "PyCode_Type", "PyLong_Type"].map(|name| symbols.get(name).copied());
        Some(Self { state: state?, code_type: code_type?, int_type: int_type?, version })
    }

    /// Adds the thread's frames, up to the first that can't be read. `stack` is the thread's stack mapping and its stack
    /// pointer.
    pub fn add_frames(
        &self,
        thread: &Thread,
        bias: u64,
        stack: (&Mapping, u64),
        sources: &mut Sources,
        frames: &mut Frames,
    ) -> Option<()> {
        let minor = match self.version {
            Version::Minor(minor) => minor,
            Version::At(address) => (thread.word(address, bias)? >> 16) as u8,
        };
        let runtime = self.state.checked_add(bias)?;
        let reader =
            Reader { thread, layout: Layout::of(minor, || thread.words(runtime, layout::DEBUG_OFFSETS_WORDS))? };
        let Layout { frame_path, frame_previous, frame_code, code_file, code_name, .. } = reader.layout;

        let state = reader.thread_state(runtime, stack)?;
        let innermost = frame_path.into_iter().flatten().try_fold(state, |base, offset| thread.word(base, offset));
        let (mut callee, mut outer_count) = (None, 0);
        for frame in reader.list(innermost, frame_previous) {
            outer_count += usize::from(!frames.lines.is_empty());
            if frames.is_full() || outer_count > MAX_OUTER_FRAMES {
                break;
            }
            // The low bits may be a tag, and a frame that marks a call from C has no code.
            let code = thread.word(frame, frame_code)? & !3;
            if thread.word(code, TYPE) != self.code_type.checked_add(bias) {
                continue;
            }
            let file = reader.string(code, code_file)?;
            let file = text::path(&file);
            let is_in = |&(module, function): &(&str, &str)| {
                file.ends_with(module) && reader.string(code, code_name).is_some_and(|name| name == function.as_bytes())
            };
            if let Some(file) = sources.project_path(file) {
                let name = text::of_bytes(&reader.string(code, code_name)?);
                frames.lines.push(SourceLine::new(&file, reader.line(frame, code)?, Some(&name)));
            } else if POOL_LOOPS.iter().any(is_in) {
                break;
            } else if frames.lines.is_empty() && run_functions::PYTHONS.iter().any(is_in) {
                frames.note_running_child();
                // The function that it has called is a method of its `Popen`.
                let numbers = callee.and_then(|method| reader.numbers_in_self(method, minor, self.int_type + bias));
                frames.popen_numbers = numbers.unwrap_or_default();
            }
            callee = Some(frame);
        }
        Some(())
    }
}

struct Reader<'a> {
    thread: &'a Thread,
    layout: Layout,
}

impl Reader<'_> {
    /// Walks a linked list whose items have their next pointer at the offset `next`.
    fn list(&self, first: Option<u64>, next: u64) -> impl Iterator<Item = u64> {
        let items = successors(first, move |&item| self.thread.word(item, next));
        items.take_while(|&item| item != 0).take(MAX_LIST_LEN)
    }

    /// Finds the thread's `PyThreadState`. It matches by stack and not by thread id, because the child that
    /// `subprocess` forks has a new id but the same stack.
    fn thread_state(&self, runtime: u64, (stack, sp): (&Mapping, u64)) -> Option<u64> {
        let (thread, layout) = (self.thread, &self.layout);
        let mut states = Vec::new();
        for interpreter in self.list(thread.word(runtime, layout.interpreters), layout.interpreter_next) {
            for state in self.list(thread.word(interpreter, layout.threads), layout.thread_next) {
                if thread.word(state, layout.thread_interpreter)? != interpreter {
                    return None;
                }
                states.push((thread.word(state, layout.thread_id)?, state));
            }
        }
        // The main thread is the oldest, and comes last. Any other thread's id is an address at the top of its stack.
        let ids = states.iter().map(|&(id, _)| id);
        let own_id = match stack.is_main_stack() {
            true => states.last()?.0,
            false => ids.filter(|id| (sp..stack.range.end).contains(id)).min()?,
        };
        states.retain(|&(id, _)| id == own_id);
        // If the thread has a state in several interpreters, it is unknown which one is running.
        (states.len() == 1).then(|| states[0].1)
    }

    /// Reads the `str` that a field points to, encoded as a file name would be.
    fn string(&self, object: u64, field: u64) -> Option<Vec<u8>> {
        let string = self.thread.word(object, field)?;
        let len = self.thread.word(string, LENGTH)?;
        let state = self.thread.int(string, STRING_STATE)?;
        let width = (state >> 2 & 7) as usize;
        let is_compact = state & 1 << 5 != 0;
        let is_ascii = state & 1 << 6 != 0;
        if !is_compact || !matches!(width, 1 | 2 | 4) {
            return None;
        }
        let header = if is_ascii { self.layout.ascii_header } else { self.layout.wide_header };
        let units = self.thread.bytes(string + header, len.checked_mul(width as u64)?)?;
        if is_ascii {
            return Some(units);
        }
        let mut bytes = Vec::new();
        for unit in units.chunks(width) {
            let code_point = unit.iter().rfold(0, |code_point, &byte| code_point << 8 | u32::from(byte));
            match char::from_u32(code_point) {
                Some(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                // A surrogate stands for a byte that was not UTF-8.
                None => bytes.push(code_point as u8),
            }
        }
        Some(bytes)
    }

    fn line(&self, frame: u64, code: u64) -> Option<u32> {
        let (thread, layout) = (self.thread, &self.layout);
        let table = thread.word(code, layout.code_lines)?;
        let table = thread.bytes(table.checked_add(BYTES)?, thread.word(table, LENGTH)?)?;
        let index = || u64::try_from(thread.int(frame, layout.frame_position)?).ok();
        let line_delta = match layout.position {
            Position::Byte => lines::by_steps(&table, index()?),
            Position::Unit => lines::by_ranges(&table, index()? * 2)?,
            Position::Pointer { instructions } => {
                let offset = thread.word(frame, layout.frame_position)?.checked_sub(code.checked_add(instructions)?)?;
                lines::by_locations(&table, offset / 2)?
            }
        };
        (i64::from(thread.int(code, layout.code_first_line)?) + line_delta).try_into().ok()
    }
}
