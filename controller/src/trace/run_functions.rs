//! Recognises the library functions that start a child and wait for its end. While a thread is in one of them, the line
//! that called it is the line that started the child.

use std::ops::Range;

use object::{Object, ObjectSymbol};

use super::arm64;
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

/// The code of one of libc's functions, if this binary has it.
pub fn find_function(elf: &Elf, name: &[u8]) -> Option<Range<u64>> {
    // A static program exports nothing, but may have the symbols that are for debuggers.
    let is_static = elf.dynamic_symbols().next().is_none();
    let mut symbols = match exports(elf, name) {
        _ if is_static => elf.symbols(),
        Some(false) => return None,
        _ => elf.dynamic_symbols(),
    };
    let function = symbols.find(|symbol| !symbol.is_undefined() && symbol.name_bytes() == Ok(name))?;
    Some(function.address()..function.address().checked_add(function.size())?)
}

/// Whether `system`, which has this address and code, is the function at `function` or jumps to it. glibc's only
/// checks its argument, and jumps to a function that has no symbol.
pub fn is_system(address: u64, code: &[u8], function: u64) -> bool {
    const JUMP: u8 = 0xe9;
    let jumps_there = |(offset, bytes): (usize, &[u8])| match *bytes {
        [JUMP, a, b, c, d] => {
            (address + offset as u64 + 5).checked_add_signed(i32::from_le_bytes([a, b, c, d]).into()) == Some(function)
        }
        _ => false,
    };
    let has_jump = if IS_X86 {
        code.windows(5).enumerate().any(jumps_there)
    } else {
        arm64::instructions(address, code)
            .any(|(at, instruction)| arm64::jump_target(at, instruction) == Some(function))
    };
    address == function || has_jump
}
