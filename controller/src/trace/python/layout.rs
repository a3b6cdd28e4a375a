//! The offsets of fields in each 64-bit CPython's structs, as `offsetof` gives them for its headers.

/// How many words of `_Py_DebugOffsets` are needed.
pub const DEBUG_OFFSETS_WORDS: u64 = 57;

/// How a frame records the instruction that it is running.
#[derive(Clone, Copy)]
pub enum Position {
    /// An offset in bytes.
    Byte,
    /// An index of two-byte code units.
    Unit,
    /// A pointer into the code object, whose instructions start at this offset.
    Pointer { instructions: u64 },
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub interpreters: u64,
    pub interpreter_next: u64,
    pub threads: u64,
    pub thread_next: u64,
    pub thread_interpreter: u64,
    pub thread_id: u64,
    /// The pointers that lead from a thread's state to its innermost frame.
    pub frame_path: [Option<u64>; 2],
    pub frame_previous: u64,
    pub frame_code: u64,
    pub frame_position: u64,
    /// The array of a frame's local variables, which begins with its arguments.
    pub frame_locals: u64,
    pub position: Position,
    pub code_file: u64,
    pub code_name: u64,
    pub code_lines: u64,
    pub code_first_line: u64,
    pub ascii_header: u64,
    pub wide_header: u64,
}

const V3_8: Layout = Layout {
    interpreters: 32,
    interpreter_next: 0,
    threads: 8,
    thread_next: 8,
    thread_interpreter: 16,
    thread_id: 176,
    frame_path: [Some(24), None],
    frame_previous: 24,
    frame_code: 32,
    frame_position: 104,
    frame_locals: 360,
    position: Position::Byte,
    code_file: 104,
    code_name: 112,
    code_lines: 120,
    code_first_line: 40,
    ascii_header: 48,
    wide_header: 72,
};

const V3_10: Layout = Layout { frame_position: 96, frame_locals: 352, position: Position::Unit, ..V3_8 };

const V3_11: Layout = Layout {
    interpreters: 40,
    threads: 16,
    thread_id: 152,
    frame_path: [Some(56), Some(8)],
    frame_previous: 48,
    frame_position: 56,
    frame_locals: 72,
    position: Position::Pointer { instructions: 184 },
    code_file: 112,
    code_name: 120,
    code_lines: 136,
    code_first_line: 72,
    ..V3_10
};

const V3_12: Layout = Layout {
    threads: 72,
    thread_id: 136,
    frame_path: [Some(56), Some(0)],
    frame_previous: 8,
    frame_code: 0,
    position: Position::Pointer { instructions: 192 },
    code_first_line: 68,
    ascii_header: 40,
    wide_header: 56,
    ..V3_11
};

impl Layout {
    /// The layout of Python 3.`minor`. From 3.13 on, the runtime's state starts with a table of its own offsets, which
    /// `read_debug_offsets` reads.
    pub fn of(minor: u8, read_debug_offsets: impl FnOnce() -> Option<Vec<u64>>) -> Option<Self> {
        match minor {
            8 | 9 => Some(V3_8),
            10 => Some(V3_10),
            11 => Some(V3_11),
            12 => Some(V3_12),
            13 => Self::from_debug_offsets(&read_debug_offsets()?, [19, 24, 28, 34]),
            14 => Self::from_debug_offsets(&read_debug_offsets()?, [22, 27, 31, 39]),
            15 => Self::from_debug_offsets(&read_debug_offsets()?, [22, 30, 39, 47]),
            _ => None,
        }
    }

    /// The four numbers are where the table has the group for a thread, the offset of a thread's id, the group for a
    /// frame, and the group for a code object.
    fn from_debug_offsets(words: &[u64], [thread, thread_id, frame, code]: [usize; 4]) -> Option<Self> {
        let is_free_threaded = words[2] != 0;
        (words[0].to_ne_bytes() == *b"xdebugpy" && !is_free_threaded).then(|| Self {
            interpreters: words[5],
            interpreter_next: words[8],
            threads: words[9],
            thread_next: words[thread + 2],
            thread_interpreter: words[thread + 3],
            frame_path: [Some(words[thread + 4]), None],
            thread_id: words[thread_id],
            frame_previous: words[frame + 1],
            frame_code: words[frame + 2],
            frame_position: words[frame + 3],
            frame_locals: words[frame + 4],
            code_file: words[code + 1],
            code_name: words[code + 2],
            code_lines: words[code + 4],
            code_first_line: words[code + 5],
            position: Position::Pointer { instructions: words[code + 9] },
            ..V3_12
        })
    }
}
