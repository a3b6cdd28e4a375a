//! Reads any bytes as a Linux program: an ELF file or a `#!` script.

#![no_main]

use libfuzzer_sys::fuzz_target;
use testfence_fuzz::read_at;
use testfence_policy::program::{HEAD_LEN, Program};

fuzz_target!(|file: &[u8]| {
    let mut head = [0; HEAD_LEN];
    match Program::read(&mut head, |offset, buffer| read_at(file, offset, buffer)) {
        Program::Script(interpreter) => {
            assert!(file.starts_with(b"#!") && !interpreter.is_empty());
            assert!(!interpreter.iter().any(|byte| b" \t".contains(byte)));
            // The kernel reads only the first line, and reads it as a C string.
            let line = file.split(|byte| b"\n\0".contains(byte)).next().unwrap();
            assert!(line.windows(interpreter.len()).any(|word| word == interpreter));
        }
        Program::Unknown => assert!(!file.starts_with(b"\x7fELF")),
        _ => assert!(file.starts_with(b"\x7fELF")),
    }
});
