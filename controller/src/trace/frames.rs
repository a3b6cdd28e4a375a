//! What a walk finds on a stack.

use crate::model::SourceLine;

/// The most lines that a stack keeps. It bounds the time and the memory that deep recursion can cost.
pub const MAX_LINES: usize = 64;

/// The frames of a thread, or those of one return address, which has several where functions were inlined.
#[derive(Clone, Default)]
pub struct Frames {
    /// The project's own, innermost first.
    pub lines: Vec<SourceLine>,
    /// Whether the first of those lines is in a call of a library function that starts a child and waits for its end,
    /// such as `system`.
    pub runs_child: bool,
    /// If that function is Python's, the numbers among the attributes of its `Popen`. One is the child's id.
    pub popen_numbers: Vec<u32>,
}

impl Frames {
    /// Notes the next frame outwards, which is a library function that starts a child and waits for its end.
    pub fn note_running_child(&mut self) {
        if self.lines.is_empty() {
            self.runs_child = true;
        }
    }

    /// Adds frames that are further out.
    pub fn extend(&mut self, outer: &Self) {
        if outer.runs_child {
            self.note_running_child();
        }
        let room = MAX_LINES.saturating_sub(self.lines.len());
        self.lines.extend(outer.lines.iter().take(room).cloned());
    }

    pub fn is_full(&self) -> bool {
        self.lines.len() >= MAX_LINES
    }
}
