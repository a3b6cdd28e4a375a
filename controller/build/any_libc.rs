//! Lets a library that was linked against musl be preloaded into glibc's programs too.
//!
//! Such a library asks for `libc.so`, or on Alpine for `libc.musl-CPU.so.1`, and glibc's loader ends a program for which
//! it can't load that. Both loaders know `libdl.so.2`: musl takes it for itself, and glibc's brings in libc, as well as
//! `dlsym` before 2.34. No linker has a flag to ask for a library that is not there, so the file is edited.

/// Puts the name among the library's strings.
pub const LINK_FLAG: &str = "-Clink-arg=-Wl,-soname,libdl.so.2";

const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const DT_NEEDED: usize = 1;
const DT_STRTAB: usize = 5;
const DT_SONAME: usize = 14;
const DYNAMIC_ENTRY_LEN: usize = 16;

fn bytes<const N: usize>(elf: &[u8], offset: usize) -> [u8; N] {
    *elf[offset..].first_chunk().expect("the library is whole")
}

fn word(elf: &[u8], offset: usize) -> usize {
    u64::from_le_bytes(bytes(elf, offset)) as usize
}

struct Segment {
    offset: usize,
    address: usize,
    len: usize,
}

fn segments(elf: &[u8], kind: u32) -> impl Iterator<Item = Segment> {
    let [header_len, count] = [0x36, 0x38].map(|field| usize::from(u16::from_le_bytes(bytes(elf, field))));
    let headers = (0..count).map(move |index| word(elf, 0x20) + index * header_len);
    let wanted = headers.filter(move |&header| u32::from_le_bytes(bytes(elf, header)) == kind);
    wanted.map(|header| Segment {
        offset: word(elf, header + 8),
        address: word(elf, header + 16),
        len: word(elf, header + 32),
    })
}

/// Turns the library's own name, and its need for musl, into a need for the name that [`LINK_FLAG`] gave it.
pub fn replace_need_for_musl(elf: &mut [u8]) {
    assert!(elf.starts_with(b"\x7fELF\x02\x01"), "the library is not a 64-bit little-endian ELF file");
    let dynamic = segments(elf, PT_DYNAMIC).next().expect("a library has a dynamic segment");
    let entries = (dynamic.offset..dynamic.offset + dynamic.len).step_by(DYNAMIC_ENTRY_LEN);
    let value_of = |tag| entries.clone().find(|&entry| word(elf, entry) == tag).map(|entry| word(elf, entry + 8));
    let name = value_of(DT_SONAME).expect("the linker has named the library");
    let address = value_of(DT_STRTAB).expect("a library has strings");
    let holder =
        segments(elf, PT_LOAD).find(|segment| (segment.address..segment.address + segment.len).contains(&address));
    let strings = holder.map(|segment| address - segment.address + segment.offset).expect("the strings are loaded");

    for entry in entries {
        let is_musl = || {
            let needed = &elf[strings + word(elf, entry + 8)..];
            needed.starts_with(b"libc.so\0") || needed.starts_with(b"libc.musl-")
        };
        if word(elf, entry) == DT_SONAME || word(elf, entry) == DT_NEEDED && is_musl() {
            let replacement = [DT_NEEDED, name].map(|field| (field as u64).to_le_bytes()).concat();
            elf[entry..entry + DYNAMIC_ENTRY_LEN].copy_from_slice(&replacement);
        }
    }
}
