//! Tells from a program's first bytes whether the shim will see its calls.

/// How much of a program [`Program::read`] wants at first.
pub const HEAD_LEN: usize = 256;

const MACHINE: u64 = if cfg!(target_arch = "x86_64") { 62 } else { 183 };
const PT_LOAD: u64 = 1;
const PT_DYNAMIC: u64 = 2;
const PT_INTERP: u64 = 3;
const PT_NOTE: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_VERDEF: u64 = 0x6fff_fffc;
const SEGMENT_LEN: usize = 56;
const DYNAMIC_ENTRY_LEN: usize = 16;

/// Fills a buffer from an offset in a file, and returns how much it got.
type ReadAt<'a> = &'a dyn Fn(u64, &mut [u8]) -> usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program<'a> {
    Dynamic,
    Static,
    /// It loads the shim, but makes its system calls by itself.
    Go,
    /// For another architecture or word size.
    Foreign,
    /// A script, and its interpreter.
    Script(&'a [u8]),
    Unknown,
}

/// The interpreter that Linux would run for a file that begins with `head`, if that is a script.
pub fn interpreter(head: &[u8]) -> Option<&[u8]> {
    let line = head.strip_prefix(b"#!")?.split(|byte| matches!(byte, b'\n' | 0)).next()?;
    line.split(|byte| matches!(byte, b' ' | b'\t')).find(|word| !word.is_empty())
}

/// Whether an ELF file is Bun, or a program that `bun build --compile` made from it. Such a program is
/// [`Program::Dynamic`] and loads the shim, but makes many of its system calls by itself.
///
/// Bun exports its interface for addons under a symbol version such as `BUN_1.2`. The loader needs
/// that record, so neither stripping nor compiling removes it.
///
/// `read_at` is as for [`Program::read`].
pub fn is_bun(read_at: impl Fn(u64, &mut [u8]) -> usize) -> bool {
    let mut header = [0; 64];
    read_at(0, &mut header);
    header.starts_with(b"\x7fELF\x02") && first_symbol_version(&header, &read_at) == Some(*b"BUN_")
}

/// How the name begins of the first symbol version that a program defines. Most define none.
fn first_symbol_version(header: &[u8], read_at: ReadAt) -> Option<[u8; 4]> {
    let segments = Segments::read(header, read_at);
    let dynamic = segments.iter().find(|segment| segment.kind == PT_DYNAMIC)?;
    let mut entries = [0; 64 * DYNAMIC_ENTRY_LEN];
    let entries = dynamic.read(&mut entries, read_at).chunks_exact(DYNAMIC_ENTRY_LEN);
    let offset_of = |tag| segments.file_offset(number(entries.clone().find(|entry| number(entry, 0, 8) == tag)?, 8, 8));
    let (definitions, strings) = (offset_of(DT_VERDEF)?, offset_of(DT_STRTAB)?);

    // The first definition stands for the file itself. Each has the distance to its name's record at
    // byte 12, and to the next definition at byte 16.
    let mut records = [0; 128];
    read_at(definitions, &mut records);
    let second = records.get(number(&records, 16, 4) as usize..)?;
    let name = number(second, number(second, 12, 4) as usize, 4);
    let mut start = [0; 4];
    read_at(strings.checked_add(name)?, &mut start);
    Some(start)
}

/// A little-endian field, or zero if it lies outside `bytes`.
fn number(bytes: &[u8], at: usize, len: usize) -> u64 {
    let field = bytes.get(at..at + len).unwrap_or_default();
    field.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

impl<'a> Program<'a> {
    /// `read_at` fills a buffer from an offset in the file, and returns how much it got.
    pub fn read(head: &'a mut [u8; HEAD_LEN], read_at: impl Fn(u64, &mut [u8]) -> usize) -> Self {
        let len = read_at(0, head).min(HEAD_LEN);
        match &head[..len] {
            script @ [b'#', b'!', ..] => interpreter(script).map_or(Self::Unknown, Self::Script),
            elf @ [0x7f, b'E', b'L', b'F', 2, ..] if number(elf, 18, 2) == MACHINE => Self::of_elf(elf, &read_at),
            [0x7f, b'E', b'L', b'F', ..] => Self::Foreign,
            _ => Self::Unknown,
        }
    }

    fn of_elf(header: &[u8], read_at: ReadAt) -> Self {
        let mut program = Self::Static;
        for segment in Segments::read(header, read_at).iter() {
            match segment.kind {
                PT_INTERP => program = Self::Dynamic,
                PT_NOTE if program == Self::Dynamic && segment.has_go_note(read_at) => return Self::Go,
                _ => {}
            }
        }
        program
    }
}

/// The first of an ELF file's program headers.
struct Segments {
    bytes: [u8; 16 * SEGMENT_LEN],
    count: usize,
}

struct Segment {
    kind: u64,
    offset: u64,
    address: u64,
    len: u64,
}

impl Segments {
    #[inline(always)]
    fn read(header: &[u8], read_at: ReadAt) -> Self {
        let mut segments = Self { bytes: [0; 16 * SEGMENT_LEN], count: 0 };
        let len = read_at(number(header, 32, 8), &mut segments.bytes);
        segments.count = (number(header, 56, 2) as usize).min(len / SEGMENT_LEN);
        segments
    }

    fn iter(&self) -> impl Iterator<Item = Segment> {
        self.bytes.chunks_exact(SEGMENT_LEN).take(self.count).map(|bytes| Segment {
            kind: number(bytes, 0, 4),
            offset: number(bytes, 8, 8),
            address: number(bytes, 16, 8),
            len: number(bytes, 32, 8),
        })
    }

    /// Where in the file the content of this address is.
    fn file_offset(&self, address: u64) -> Option<u64> {
        self.iter().filter(|segment| segment.kind == PT_LOAD).find_map(|segment| {
            segment.offset.checked_add(address.checked_sub(segment.address).filter(|&within| within < segment.len)?)
        })
    }
}

impl Segment {
    /// Go's linker always writes a build id, as a note of type 4 from "Go".
    fn has_go_note(&self, read_at: ReadAt) -> bool {
        self.read(&mut [0; 256], read_at).windows(8).any(|bytes| bytes == b"\x04\0\0\0Go\0\0")
    }

    /// Reads as much of the segment as fits.
    fn read<'a>(&self, buffer: &'a mut [u8], read_at: ReadAt) -> &'a [u8] {
        let len = buffer.len().min(self.len as usize);
        read_at(self.offset, &mut buffer[..len]);
        &buffer[..len]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interpreter_ends_where_the_kernel_ends_it() {
        let cases = [
            ("#! \t/bin/sh -e\n", Some("/bin/sh")),
            ("#!/bin/sh\0x", Some("/bin/sh")),
            ("#!/bin/sh\r\n", Some("/bin/sh\r")),
            ("#!\n/bin/sh", None),
            ("/bin/sh", None),
        ];
        for (head, expected) in cases {
            assert_eq!(interpreter(head.as_bytes()), expected.map(str::as_bytes), "{head:?}");
        }
    }

    #[test]
    fn a_damaged_program_is_not_bun_and_causes_no_panic() {
        let mut file = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        for at in (0..1024).step_by(8) {
            let field: [u8; 8] = file[at..at + 8].try_into().unwrap();
            file[at..at + 8].fill(0xff);
            let read_at = |offset, buffer: &mut [u8]| {
                std::io::Read::read(&mut file.get(offset as usize..).unwrap_or_default(), buffer).unwrap()
            };
            assert!(!is_bun(read_at));
            file[at..at + 8].copy_from_slice(&field);
        }
    }
}
