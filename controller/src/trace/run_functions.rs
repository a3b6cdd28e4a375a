//! Recognises the library functions that start a child and wait for its end. While a thread is in one of them, the line
//! that called it is the line that started the child.

use std::ops::Range;

use object::{Object, ObjectSymbol};

use super::binary::{Elf, exports};
use super::unwind::IS_X86;

/// Each is a file and a function. `check_output` calls `run`, and `check_call` calls `call`.
pub const PYTHONS: [(&str, &str); 2] = [("subprocess.py", "run"), ("subprocess.py", "call")];

/// `Output` and `CombinedOutput` call it too.
pub fn is_gos(function: &[u8]) -> bool {
    function == b"os/exec.(*Cmd).Run"
}

pub fn is_rusts(demangled: &str) -> bool {
    // One of the two schemes of mangling puts the type in angle brackets.
    let method =
        ["std::process::Command::", "<std::process::Command>::"].iter().find_map(|own| demangled.strip_prefix(own));
    matches!(method, Some("output" | "status"))
}

/// The code of C's `system`, if this binary has it.
pub fn find_system(elf: &Elf) -> Option<Range<u64>> {
    // A static program exports nothing, but may have the symbols that are for debuggers.
    let is_static = elf.dynamic_symbols().next().is_none();
    let mut symbols = match exports(elf, b"system") {
        _ if is_static => elf.symbols(),
        Some(false) => return None,
        _ => elf.dynamic_symbols(),
    };
    let system = symbols.find(|symbol| !symbol.is_undefined() && symbol.name_bytes() == Ok(b"system"))?;
    Some(system.address()..system.address().checked_add(system.size())?)
}

/// Whether `system`, which has this address and code, is the function at `function` or jumps to it. glibc's only
/// checks its argument, and jumps to a function that has no symbol.
pub fn is_system(address: u64, code: &[u8], function: u64) -> bool {
    let target = |offset: usize| {
        let here = address + offset as u64;
        match code[offset..] {
            [0xe9, a, b, c, d, ..] if IS_X86 => (here + 5).checked_add_signed(i32::from_le_bytes([a, b, c, d]).into()),
            // On arm64, the lower 26 bits of a jump count instructions.
            [a, b, c, d @ 0x14..=0x17, ..] if !IS_X86 && offset.is_multiple_of(4) => {
                here.checked_add_signed((i32::from_le_bytes([a, b, c, d]) << 6 >> 4).into())
            }
            _ => None,
        }
    };
    address == function || (0..code.len()).any(|offset| target(offset) == Some(function))
}
