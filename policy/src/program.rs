//! Tells from a program's first bytes whether the shim will see its calls.

/// How much of a program [`Program::read`] wants at first.
pub const HEAD_LEN: usize = 256;

const MACHINE: u64 = if cfg!(target_arch = "x86_64") { 62 } else { 183 };
const PT_INTERP: u64 = 3;
const PT_NOTE: u64 = 4;
const SEGMENT_LEN: usize = 56;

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
            elf @ [0x7f, b'E', b'L', b'F', 2, ..] if number(elf, 18, 2) == MACHINE => {
                Self::of_segments(number(elf, 32, 8), number(elf, 56, 2) as usize, read_at)
            }
            [0x7f, b'E', b'L', b'F', ..] => Self::Foreign,
            _ => Self::Unknown,
        }
    }

    fn of_segments(start: u64, count: usize, read_at: impl Fn(u64, &mut [u8]) -> usize) -> Self {
        let mut segments = [0; 16 * SEGMENT_LEN];
        let len = read_at(start, &mut segments);
        let mut program = Self::Static;
        for segment in segments.chunks_exact(SEGMENT_LEN).take(count.min(len / SEGMENT_LEN)) {
            match number(segment, 0, 4) {
                PT_INTERP => program = Self::Dynamic,
                PT_NOTE if program == Self::Dynamic => {
                    let mut notes = [0; 256];
                    let len = (number(segment, 32, 8) as usize).min(notes.len());
                    read_at(number(segment, 8, 8), &mut notes[..len]);
                    // A note of type 4 from "Go": the build id that its linker always writes.
                    if notes.windows(8).any(|bytes| bytes == b"\x04\0\0\0Go\0\0") {
                        return Self::Go;
                    }
                }
                _ => {}
            }
        }
        program
    }
}
