use super::*;

const X86_64: (u32, u32) = (0x0100_0007, 3);
const ARM64: (u32, u32) = (0x0100_000c, 0);
const ARM64E: (u32, u32) = (0x0100_000c, 0x8000_0002);
const AD_HOC: u32 = 2;
const HARDENED: u32 = 0x1_0000;

/// A program with one segment and a signature.
#[derive(Clone)]
struct Sample {
    cpu: (u32, u32),
    segment: &'static str,
    flags: u32,
    platform: u8,
    entitlements: String,
}

fn sample(cpu: (u32, u32)) -> Sample {
    Sample { cpu, segment: "__TEXT", flags: AD_HOC, platform: 0, entitlements: String::new() }
}

impl Sample {
    fn bytes(&self) -> Vec<u8> {
        let little_endian = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        let mut file = little_endian(&[0xfeed_facf, self.cpu.0, self.cpu.1, 2, 2, 88, 0, 0, 0x19, 72]);
        file.extend(self.segment.bytes());
        file.resize(104, 0);
        file.extend(little_endian(&[0x1d, 16, 120, 0]));
        file.extend(big_endian(&[
            0xfade_0cc0,
            0,
            2,
            0,
            28,
            5,
            72,
            0xfade_0c02,
            44,
            0x2_0400,
            self.flags,
            0,
            0,
            0,
            0,
            0,
        ]));
        file.extend([32, 2, self.platform, 12, 0, 0, 0, 0]);
        file.extend(big_endian(&[0xfade_7171, 8 + self.entitlements.len() as u32]));
        file.extend(self.entitlements.bytes());
        file
    }
}

fn big_endian(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

fn fat(samples: &[Sample]) -> Vec<u8> {
    let mut file = big_endian(&[0xcafe_babe, samples.len() as u32]);
    for (index, sample) in (1..).zip(samples) {
        file.extend(big_endian(&[sample.cpu.0, sample.cpu.1, index * 4096, sample.bytes().len() as u32, 12]));
    }
    for (index, sample) in (1..).zip(samples) {
        file.resize(index * 4096, 0);
        file.extend(sample.bytes());
    }
    file
}

fn image(cpu: Cpu, file: &[u8]) -> Image {
    Image::read(cpu, &|offset, buffer| {
        let rest = file.get(offset as usize..).unwrap_or_default();
        let len = rest.len().min(buffer.len());
        buffer[..len].copy_from_slice(&rest[..len]);
        len
    })
}

fn entitled(padding: usize, variables: &str, validation: &str) -> Vec<u8> {
    let entitlements = format!(
        "{:padding$}<key>com.apple.security.cs.allow-dyld-environment-variables</key>\n\t<{variables}/>\n\
         <key>com.apple.security.cs.disable-library-validation</key><{validation}/>",
        ""
    );
    Sample { flags: HARDENED, entitlements, ..sample(ARM64) }.bytes()
}

#[test]
fn an_ordinary_program_is_open_on_its_own_processor_alone() {
    let foreign = Image::Closed(Obstacle::Architecture);
    assert_eq!(image(Cpu::Arm64, &sample(ARM64).bytes()), Image::Open);
    assert_eq!(image(Cpu::X86_64, &sample(X86_64).bytes()), Image::Open);
    assert_eq!(image(Cpu::Arm64, &sample(X86_64).bytes()), foreign);
    assert_eq!(image(Cpu::Arm64, &sample(ARM64E).bytes()), foreign);
    assert_eq!(image(Cpu::Arm64, &fat(&[sample(X86_64)])), foreign);
}

#[test]
fn a_universal_program_is_judged_by_the_slice_that_would_run() {
    let file = fat(&[Sample { flags: HARDENED, ..sample(X86_64) }, sample(ARM64)]);
    assert_eq!(image(Cpu::Arm64, &file), Image::Open);
    assert_eq!(image(Cpu::X86_64, &file), Image::Closed(Obstacle::Hardened));
    assert_eq!(image(Cpu::Arm64, &fat(&[sample(ARM64), sample(ARM64E)])), Image::Closed(Obstacle::Architecture));
}

#[test]
fn a_restricted_program_is_closed() {
    let by_flags = [0x800, 0x2000, HARDENED].map(|flags| Sample { flags, ..sample(ARM64) });
    for sample in by_flags.into_iter().chain([Sample { segment: "__RESTRICT", ..sample(ARM64) }]) {
        assert_eq!(image(Cpu::Arm64, &sample.bytes()), Image::Closed(Obstacle::Hardened));
    }
}

#[test]
fn a_hardened_program_is_open_only_if_both_entitlements_are_true() {
    for padding in 0..300 {
        assert_eq!(image(Cpu::Arm64, &entitled(padding, "true", "true")), Image::Open, "{padding}");
    }
    for (variables, validation) in [("true", "false"), ("false", "true")] {
        assert_eq!(image(Cpu::Arm64, &entitled(0, variables, validation)), Image::Closed(Obstacle::Hardened));
    }
}

#[test]
fn a_system_programs_slice_is_relabelled_as_plain_arm64() {
    let system = |cpu| Sample { platform: 15, ..sample(cpu) };
    let file = fat(&[system(X86_64), system(ARM64E)]);
    for (cpu, expected) in [(Cpu::Arm64, system(ARM64)), (Cpu::X86_64, system(X86_64))] {
        let Image::System(slice) = image(cpu, &file) else { panic!("it is the system's") };
        let mut bytes = file[slice.offset as usize..][..slice.len.unwrap() as usize].to_vec();
        slice.relabel(&mut bytes);
        assert_eq!(bytes, expected.bytes());
    }
}

#[test]
fn other_files_are_no_programs() {
    for file in [&b""[..], b"#!/bin/sh\n", b"\x7fELF", b"\xca\xfe\xba\xbe\0\0\0\x3d"] {
        assert_eq!(image(Cpu::Arm64, file), Image::Other);
    }
}

#[test]
fn a_damaged_signature_opens_no_restricted_program() {
    let whole = Sample { segment: "__RESTRICT", ..sample(ARM64) }.bytes();
    for at in 104..whole.len() {
        let mut file = whole.clone();
        file[at] = 0xff;
        for file in [&file[..], &whole[..at]] {
            assert_eq!(image(Cpu::Arm64, file), Image::Closed(Obstacle::Hardened));
        }
    }
}

#[test]
fn a_shebang_is_split_at_blanks_and_ends_at_a_comment() {
    let too_long = format!("#!/bin/sh{:SHEBANG_LEN$}\n", "");
    let cases: [(&str, Option<&[&str]>); 7] = [
        ("#!/bin/sh\necho", Some(&["/bin/sh"])),
        ("#! /usr/bin/env\tpython3  -u \n", Some(&["/usr/bin/env", "python3", "-u"])),
        ("#!/bin/bash -e# why\n", Some(&["/bin/bash", "-e"])),
        ("#!  \n/bin/sh\n", None),
        ("#!/bin/sh", None),
        (&too_long, None),
        ("echo\n", None),
    ];
    for (text, expected) in cases {
        let mut head = text.as_bytes().to_vec();
        let words = Shebang::parse(&mut head).map(|line| line.words().map(|word| str::from_utf8(word).unwrap()));
        assert_eq!(words.map(Vec::from_iter).as_deref(), expected, "{text:?}");
    }
}

#[test]
fn a_shebangs_words_are_c_strings() {
    let mut head = *b"#!/bin/sh -e\nrest";
    assert_eq!(Shebang::parse(&mut head).unwrap().interpreter(), b"/bin/sh");
    assert_eq!(&head, b"#!/bin/sh\0-e\0rest");
}

#[test]
fn only_the_shim_is_taken_out_of_the_inserted_libraries() {
    let list = b"/a.dylib:/var/tmp/testfence-501/lib-1/libtestfence.dylib::/not-libtestfence.dylib";
    assert!(other_libraries(list).eq([&b"/a.dylib"[..], b"/not-libtestfence.dylib"]));
}

#[test]
fn an_updated_program_gets_a_new_twin() {
    let names = [(1, 2, 3), (2, 2, 3), (1, 3, 3), (1, 2, 4), (2, 1, 3)].map(|(a, b, c)| twin_directory(a, b, c));
    assert_eq!(std::collections::BTreeSet::from(names).len(), names.len());
}

#[test]
fn a_threads_id_leads_to_its_process() {
    for (pid, number) in [(1, 0), (99_999, u64::MAX), (4242, 7_654_321)] {
        assert_eq!(process_of(thread_id(pid, number)), pid);
        assert_ne!(thread_id(pid, number), thread_id(pid, number.wrapping_add(1)));
    }
    assert_eq!(process_of(999_999), 999_999);
}
