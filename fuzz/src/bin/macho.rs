//! Reads any bytes as a macOS program: a Mach-O file or a `#!` script.

#![no_main]

use libfuzzer_sys::fuzz_target;
use testfence_fuzz::read_at;
use testfence_policy::darwin::{Cpu, Image, SHEBANG_LEN, Shebang};

fuzz_target!(|file: &[u8]| {
    let images = [Cpu::X86_64, Cpu::Arm64].map(|cpu| Image::read(cpu, &|offset, buffer| read_at(file, offset, buffer)));
    assert_eq!(images[0] == Image::Other, images[1] == Image::Other, "the processor decided what is Mach-O");
    for image in images {
        if let Image::System(slice) = image {
            // The signature was read from the slice, so the slice starts within the file.
            let original = &file[slice.offset as usize..];
            let mut relabelled = original.to_vec();
            slice.relabel(&mut relabelled);
            assert!(original.iter().zip(&relabelled).filter(|(old, new)| old != new).count() <= 4);
        }
    }

    let mut head = file.to_vec();
    if let Some(shebang) = Shebang::parse(&mut head) {
        assert_eq!(images[0], Image::Other);
        assert!(!shebang.interpreter().is_empty());
        assert!(shebang.words().flatten().count() < SHEBANG_LEN);
        assert!(shebang.words().flatten().all(|byte| !b"\0 \t\n#".contains(byte)));
    }
});
