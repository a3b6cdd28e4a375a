//! Reads Go's own table of functions and lines (the pclntab), from Go 1.18 on. `go test` strips DWARF, but keeps this
//! table because the runtime needs it.
//!
//! It is read from the running program, where its pointers have been relocated.

use std::ops::Range;

use object::{Object, ObjectSection};

use super::binary::Elf;
use super::frames::Frames;
use super::process::Thread;
use super::run_functions;
use super::sources::Sources;
use super::unwind::{IS_X86, Step};
use crate::model::SourceLine;
use crate::text;

const GO_1_18: u32 = 0xffff_fff0;
const GO_1_20: u32 = 0xffff_fff1;
const INSTRUCTION_UNIT: u64 = if IS_X86 { 1 } else { 4 };
const MAX_INLINE_DEPTH: usize = 100;

/// Indices of fields in the runtime's `moduledata`, counted in words.
mod module {
    pub const NAMES: usize = 1;
    pub const UNITS: usize = 4;
    pub const FILES: usize = 7;
    pub const VALUES: usize = 10;
    pub const FUNCTIONS: usize = 13;
    pub const INDEX: usize = 16;
    pub const INDEX_LEN: usize = 17;
    pub const TEXT: usize = 22;
    pub const LEN: usize = 44;

    /// The fields that have moved between versions.
    pub struct Layout {
        /// The end of the program's image.
        pub end: usize,
        /// The start of its read-only data. The base of the functions' data comes next.
        pub read_only: usize,
    }

    pub const FROM_1_18: &[Layout] = &[Layout { end: 32, read_only: 37 }];
    /// Go 1.27 put three more words before `read_only`, and kept the magic number.
    pub const FROM_1_20: &[Layout] = &[Layout { end: 34, read_only: 39 }, Layout { end: 34, read_only: 42 }];
}

/// Offsets in the runtime's `_func`.
mod function {
    pub const NAME: u64 = 4;
    pub const FRAME_SIZES: u64 = 16;
    pub const FILES: u64 = 20;
    pub const LINES: u64 = 24;
    pub const TABLE_COUNT: u64 = 28;
    pub const UNIT: u64 = 32;
    /// Go 1.20 put four more bytes before it.
    pub const TAIL: u64 = 36;
    /// The flags for a function that is the outermost of a stack, or that switches stacks.
    pub const HAS_NO_CALLER: u8 = 1 | 2;
    pub const INLINING_TABLE: u32 = 2;
    pub const INLINING_TREE: u32 = 3;
}

pub struct Sections {
    data: Range<u64>,
    read_only: Range<u64>,
}

/// A copy of the runtime's `moduledata`. Its addresses are those in the file, without the load bias.
pub struct Module {
    words: Vec<u64>,
    index_len: u64,
    function_data: u64,
    is_1_20: bool,
}

pub struct Function<'a> {
    module: &'a Module,
    thread: &'a Thread,
    bias: u64,
    entry: u64,
    record: u64,
}

/// The last fixed fields of a function's record.
struct Tail {
    flags: u8,
    /// The runtime's `nfuncdata`.
    data_count: u32,
    /// The offset of the variable-length lists that follow the record.
    lists: u64,
}

impl Sections {
    pub fn find(elf: &Elf) -> Option<Self> {
        let range = |name| {
            elf.section_by_name(name).map(|section| section.address()..section.address().saturating_add(section.size()))
        };
        Some(Self { data: range(".go.module").or_else(|| range(".noptrdata"))?, read_only: range(".rodata")? })
    }

    /// Scans the data section for `moduledata`. It has no symbol, but it starts with a pointer to the table's header,
    /// followed by a pointer to just after that header.
    pub fn module(&self, thread: &Thread, bias: u64) -> Option<Module> {
        const STRIDE: u64 = 1 << 16;
        self.data.clone().step_by(STRIDE as usize).find_map(|start| {
            let count = ((self.data.end - start) / 8).min(STRIDE / 8 + module::LEN as u64);
            let words = thread.words(start.wrapping_add(bias), count)?;
            words.windows(module::LEN).find_map(|words| self.as_module(words, thread, bias))
        })
    }

    fn as_module(&self, words: &[u64], thread: &Thread, bias: u64) -> Option<Module> {
        let names_offset = words[module::NAMES].checked_sub(words[0]).filter(|offset| (64..=128).contains(offset))?;
        let is_1_20 = match thread.int(words[0], 0)? as u32 {
            GO_1_18 => false,
            GO_1_20 => true,
            _ => return None,
        };
        let index_len = words[module::INDEX_LEN];
        let words: Vec<_> = words.iter().map(|word| word.wrapping_sub(bias)).collect();
        if thread.word(words[0].wrapping_add(bias), 32)? != names_offset {
            return None;
        }
        let function_data = self.function_data(&words, if is_1_20 { module::FROM_1_20 } else { module::FROM_1_18 })?;
        Some(Module { words, index_len, function_data, is_1_20 })
    }

    /// The base of the functions' data, by the first layout in which the addresses make sense. A later Go may fit none.
    fn function_data(&self, words: &[u64], layouts: &[module::Layout]) -> Option<u64> {
        layouts.iter().find_map(|layout| {
            let (read_only, function_data) = (words[layout.read_only], words[layout.read_only + 1]);
            let fits = self.read_only.contains(&read_only) && (read_only..words[layout.end]).contains(&function_data);
            fits.then_some(function_data)
        })
    }
}

impl Module {
    /// Finds the function that contains `address`, by a binary search of the module's index.
    pub fn function<'a>(&'a self, thread: &'a Thread, bias: u64, address: u64) -> Option<Function<'a>> {
        let (index, text) = (self.words[module::INDEX].wrapping_add(bias), self.words[module::TEXT]);
        let field = |row: u64, offset| thread.int(index, row.checked_mul(8)? + offset).map(|n| u64::from(n as u32));
        let offset = address.checked_sub(text)?;
        // The last row only marks the end.
        let (mut low, mut high) = (0, self.index_len.checked_sub(1)?);
        if !(field(low, 0)?..field(high, 0)?).contains(&offset) {
            return None;
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            if field(middle, 0)? <= offset { low = middle } else { high = middle }
        }
        let record = self.words[module::FUNCTIONS].checked_add(field(low, 4)?)?;
        Some(Function { module: self, thread, bias, entry: text + field(low, 0)?, record })
    }
}

impl Function<'_> {
    fn read_u32(&self, base: u64, offset: u64) -> Option<u32> {
        self.thread.int(base.wrapping_add(self.bias), offset).map(|number| number as u32)
    }

    /// Lazily reads one of the module's tables, starting at `offset`.
    fn bytes(&self, table: usize, offset: u32) -> impl Iterator<Item = u8> {
        let start = self.module.words[table].wrapping_add(self.bias).wrapping_add(offset.into());
        (0..1 << 16).map_while(move |piece| self.thread.array::<16>(start.checked_add(piece * 16)?)).flatten()
    }

    fn string(&self, table: usize, offset: u32) -> Vec<u8> {
        self.bytes(table, offset).take_while(|&byte| byte != 0).collect()
    }

    /// Looks up `address` in the pc-value table that a field of the record points to. Such a table is a list of pairs:
    /// a zigzag-encoded change of the value, and the length of code for which the new value holds.
    fn pc_value(&self, field: u64, address: u64) -> Option<i32> {
        let mut bytes = self.bytes(module::VALUES, self.read_u32(self.record, field).filter(|&offset| offset != 0)?);
        let (mut value, mut end) = (-1_i32, self.entry);
        while end <= address {
            let change = varint(&mut bytes).filter(|&change| change != 0 || end == self.entry)?;
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end += u64::from(varint(&mut bytes)?) * INSTRUCTION_UNIT;
        }
        Some(value)
    }

    fn tail(&self) -> Option<Tail> {
        let offset = function::TAIL + if self.module.is_1_20 { 4 } else { 0 };
        let [_, flags, _, data_count] = self.read_u32(self.record, offset)?.to_ne_bytes();
        Some(Tail { flags, data_count: data_count.into(), lists: offset + 4 })
    }

    pub fn step(&self, address: u64) -> Option<Step> {
        if self.tail()?.flags & function::HAS_NO_CALLER != 0 {
            return None;
        }
        let size = i64::from(self.pc_value(function::FRAME_SIZES, address)?);
        Some(match size {
            _ if IS_X86 => Step::Saved { from_sp: Some(size + 8), from_fp: None, pc_at: -8, fp_at: None },
            0 => Step::PastGoCaller,
            _ => Step::Saved { from_sp: Some(size), from_fp: None, pc_at: -size, fp_at: None },
        })
    }

    /// If the code at `address` was inlined, returns the offset of its function's name and the address of the call
    /// site.
    fn inlined(&self, address: u64) -> Option<(u32, u64)> {
        let Tail { data_count, lists, .. } = self.tail()?;
        let table_count = self.read_u32(self.record, function::TABLE_COUNT)?;
        if table_count <= function::INLINING_TABLE || data_count <= function::INLINING_TREE {
            return None;
        }
        let row = u64::try_from(self.pc_value(lists + 4 * u64::from(function::INLINING_TABLE), address)?).ok()?;
        let tree =
            self.read_u32(self.record, lists + 4 * (u64::from(table_count) + u64::from(function::INLINING_TREE)))?;
        let (row_size, name_at) = if self.module.is_1_20 { (16, 4) } else { (20, 12) };
        let field = |offset| self.read_u32(self.module.function_data, u64::from(tree) + row * row_size + offset);
        Some((field(name_at)?, self.entry + u64::from(field(name_at + 4)?)))
    }

    /// Adds the frames at `address`, counting inlined functions. It stops at the first that can't be read.
    pub fn add_frames(&self, mut address: u64, sources: &mut Sources, frames: &mut Frames) -> Option<()> {
        let unit = self.read_u32(self.record, function::UNIT)?;
        for _ in 0..MAX_INLINE_DEPTH {
            let row = u64::from(unit) + u64::try_from(self.pc_value(function::FILES, address)?).ok()?;
            let file = self.string(module::FILES, self.read_u32(self.module.words[module::UNITS], row * 4)?);
            let inlined = self.inlined(address);
            let name = inlined.map(|(name, _)| name).or_else(|| self.read_u32(self.record, function::NAME))?;
            let name = self.string(module::NAMES, name);
            if let Some(file) = sources.project_path(text::path(&file)) {
                let line = self.pc_value(function::LINES, address)?.try_into().ok()?;
                frames.lines.push(SourceLine::new(&file, line, text::of_bytes(&name).rsplit('/').next()));
            } else if run_functions::is_gos(&name) {
                frames.note_running_child();
            }
            (_, address) = inlined?;
        }
        None
    }
}

fn varint(bytes: &mut impl Iterator<Item = u8>) -> Option<u32> {
    let mut number = 0;
    for shift in (0..32).step_by(7) {
        let byte = bytes.next()?;
        number |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_functions_data_is_found_in_the_layouts_of_go_1_26_and_1_27() {
        let sections = Sections { data: 0..0, read_only: 0x5000..0x7000 };
        // A field that holds a size has had the load bias taken off it too.
        for size in [0x100, 0x100_u64.wrapping_sub(0x5555_0000)] {
            // From `types` on: `etypes`, `rodata`, `gofunc`, `epclntab` and a slice.
            let go_1_26 = [0x5000, 0x6000, 0x5000, 0x8000, 0x8800, 0x6100, size];
            // `typedesclen`, `etypes`, `itaboffset`, `itabsize`, `rodata` and `gofunc`.
            let go_1_27 = [0x5000, size, 0x6000, size, size, 0x5000, 0x8000];
            for tail in [go_1_26, go_1_27] {
                let words = [&[0x9000; 37][..], &tail].concat();
                assert_eq!(sections.function_data(&words, module::FROM_1_20), Some(0x8000));
            }
        }
    }
}
