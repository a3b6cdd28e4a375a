use super::*;

const X86_64: (u32, u32) = (0x0100_0007, 3);
const ARM64: (u32, u32) = (0x0100_000c, 0);
const ARM64E: (u32, u32) = (0x0100_000c, 0x8000_0002);
const ARM64E_X1: (u32, u32) = (0x0100_000c, 0x8000_000c);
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
    assert!(matches!(image(Cpu::X86_64, &file), Image::Hardened(Slice { offset: 4096, .. })));
    assert_eq!(image(Cpu::Arm64, &fat(&[sample(ARM64), sample(ARM64E)])), Image::Closed(Obstacle::Architecture));
}

#[test]
fn a_twin_helps_where_a_signature_keeps_the_shim_out_but_not_where_a_segment_does() {
    for flags in [0x800, 0x2000, HARDENED] {
        assert!(matches!(image(Cpu::Arm64, &Sample { flags, ..sample(ARM64) }.bytes()), Image::Hardened(_)));
        let restricted = Sample { segment: "__RESTRICT", flags, ..sample(ARM64) };
        assert_eq!(image(Cpu::Arm64, &restricted.bytes()), Image::Closed(Obstacle::Restricted));
    }
}

#[test]
fn a_program_gets_no_twin_if_that_would_lack_an_entitlement() {
    let with = |padding: usize, key: &str| {
        let entitlements = format!("{:padding$}<key>com.apple.security.{key}</key><true/>", "");
        image(Cpu::Arm64, &Sample { flags: HARDENED, entitlements, ..sample(ARM64) }.bytes())
    };
    for padding in 0..300 {
        for key in ["cs.allow-jit", "cs.disable-executable-page-protection", "device.audio-input"] {
            assert!(matches!(with(padding, key), Image::Hardened(_)), "{key}");
        }
        for key in ["virtualization", "app-sandbox", "cs.debugger"] {
            assert_eq!(with(padding, key), Image::Closed(Obstacle::Entitled), "{key}");
        }
    }
}

#[test]
fn a_twin_is_never_made_of_a_slice_for_newer_processors() {
    let system = |cpu| Sample { platform: 15, ..sample(cpu) };
    let file = fat(&[system(X86_64), system(ARM64E_X1), system(ARM64E)]);
    assert!(matches!(image(Cpu::Arm64, &file), Image::System(slice) if slice.offset == 3 * 4096));
    for file in [fat(&[system(X86_64), system(ARM64E_X1)]), fat(&[sample(ARM64), sample(ARM64E_X1)])] {
        assert_eq!(image(Cpu::Arm64, &file), Image::Closed(Obstacle::Architecture));
    }
}

#[test]
fn a_hardened_program_is_open_only_if_both_entitlements_are_true() {
    for padding in 0..300 {
        assert_eq!(image(Cpu::Arm64, &entitled(padding, "true", "true")), Image::Open, "{padding}");
    }
    for (variables, validation) in [("true", "false"), ("false", "true")] {
        assert!(matches!(image(Cpu::Arm64, &entitled(0, variables, validation)), Image::Hardened(_)));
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
            assert_eq!(image(Cpu::Arm64, file), Image::Closed(Obstacle::Restricted));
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
fn a_threads_id_leads_to_its_process() {
    for (pid, number) in [(1, 0), (99_999, u64::MAX), (4242, 7_654_321)] {
        assert_eq!(process_of(thread_id(pid, number)), pid);
        assert_ne!(thread_id(pid, number), thread_id(pid, number.wrapping_add(1)));
    }
    assert_eq!(process_of(999_999), 999_999);
}

#[test]
fn below_auto_only_a_command_that_starts_others_runs_as_a_twin() {
    let system = image(Cpu::Arm64, &Sample { platform: 15, ..sample(ARM64E) }.bytes());
    let hardened = image(Cpu::Arm64, &Sample { flags: HARDENED, ..sample(ARM64) }.bytes());
    let cases = [
        (system, "/bin/zsh -l", Passage::ByTwin),
        (system, "/usr/bin/env node", Passage::ByTwin),
        (system, "/bin/rm -r run", Passage::Closed),
        (system, "/usr/bin/ssh host", Passage::Closed),
        (hardened, "/opt/uv --quiet run pytest", Passage::ByTwin),
        (hardened, "/opt/uv tool uvx tox", Passage::ByTwin),
        (hardened, "/opt/uv publish", Passage::Closed),
        (hardened, "/opt/terraform test", Passage::Closed),
        (Image::Open, "/opt/homebrew/bin/bash", Passage::Direct),
        (Image::Closed(Obstacle::Architecture), "/usr/local/bin/bash", Passage::Closed),
    ];
    for (image, command, expected) in cases {
        let words = command.split(' ').map(str::as_bytes);
        let path = words.clone().next().unwrap();
        assert_eq!(Passage::of(image, false, path, words.clone()), expected, "{command}");
        assert_eq!(Passage::of(image, true, path, words), Passage::Closed, "{command}");
    }
}

#[test]
fn make_is_warned_of_only_where_it_runs_tests() {
    let is_warned = |command: &str| is_make_for_tests(b"/usr/bin/make", command.split(' ').map(str::as_bytes));
    assert!(is_warned("make -j4 test") && !is_warned("make install"));
}
