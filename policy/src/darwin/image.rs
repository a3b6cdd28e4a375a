//! Tells from a Mach-O file whether dyld will insert the shim into it.

use super::signature::Signature;

const MAGIC: u32 = 0xfeed_facf; // C: MH_MAGIC_64
const FAT: u32 = 0xcafe_babe; // C: FAT_MAGIC
const FAT_64: u32 = 0xcafe_babf; // C: FAT_MAGIC_64
const FAT_ENTRY_LEN: u64 = 20; // C: sizeof(struct fat_arch)
const FAT_64_ENTRY_LEN: u64 = 32; // C: sizeof(struct fat_arch_64)
const X86_64: u32 = 0x0100_0007; // C: CPU_TYPE_X86_64
const ARM64: u32 = 0x0100_000c; // C: CPU_TYPE_ARM64
const ARM64E: u32 = 2; // C: CPU_SUBTYPE_ARM64E
const SUBTYPE_FEATURES: u32 = 0xff00_0000; // C: CPU_SUBTYPE_MASK
const SUBTYPE: usize = 8; // C: offsetof(struct mach_header_64, cpusubtype)
const COMMAND_COUNT: usize = 16; // C: offsetof(struct mach_header_64, ncmds)
const HEADER_LEN: usize = 32; // C: sizeof(struct mach_header_64)
const SEGMENT: u32 = 0x19; // C: LC_SEGMENT_64
const SEGMENT_NAME: usize = 8; // C: offsetof(struct segment_command_64, segname)
const CODE_SIGNATURE: u32 = 0x1d; // C: LC_CODE_SIGNATURE
const SIGNATURE_OFFSET: usize = 8; // C: offsetof(struct linkedit_data_command, dataoff)

/// A Java class has the fat magic too, and then a version that is greater than this.
const MAX_SLICES: u32 = 16;
const MAX_COMMANDS: u32 = 4096;

/// Fills a buffer from an offset in the file, and returns how much it got.
pub(super) type ReadAt<'a> = &'a dyn Fn(u64, &mut [u8]) -> usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    X86_64,
    Arm64,
}

impl Cpu {
    pub const OWN: Self = if cfg!(target_arch = "x86_64") { Self::X86_64 } else { Self::Arm64 };
}

/// The part of a file that the kernel would run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub offset: u64,
    /// `None`: the rest of the file.
    pub len: Option<u64>,
    kind: Kind,
}

/// What a slice asks of the processor. Of a file's slices, the one that comes first here is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// It has pointer authentication, which every Apple processor can run or ignore.
    Arm64e,
    /// A later kind, such as arm64e.x1. It has instructions that older processors lack, so it can't be relabelled.
    Later,
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// For another processor, or for arm64e or a later kind. dyld would end it for want of a shim to match.
    Architecture,
    /// A `__RESTRICT` segment keeps other people's libraries out, however it is signed.
    Restricted,
    /// It is hardened, and a copy would lack an entitlement that it needs.
    Entitled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image {
    /// The shim will be in it.
    Open,
    /// It is part of macOS. Only a copy that Apple did not sign can be entered.
    System(Slice),
    /// Only its signature keeps other people's libraries out, so a copy with an ad hoc one can be entered.
    Hardened(Slice),
    Closed(Obstacle),
    /// It is not a Mach-O program.
    Other,
}

pub(super) fn read<const N: usize>(read_at: ReadAt, offset: u64) -> [u8; N] {
    let mut bytes = [0; N];
    read_at(offset, &mut bytes);
    bytes
}

pub(super) fn big_endian(bytes: &[u8], at: usize) -> u32 {
    bytes.get(at..).and_then(|rest| rest.first_chunk()).map_or(0, |&word| u32::from_be_bytes(word))
}

fn little_endian(bytes: &[u8], at: usize) -> u32 {
    big_endian(bytes, at).swap_bytes()
}

impl Slice {
    fn new(cpu: Cpu, kind: u32, subtype: u32, offset: u64, len: Option<u64>) -> Option<Self> {
        let is_ours = kind == if cpu == Cpu::Arm64 { ARM64 } else { X86_64 };
        let kind = match subtype & !SUBTYPE_FEATURES {
            _ if kind != ARM64 => Kind::Plain,
            ..ARM64E => Kind::Plain,
            ARM64E => Kind::Arm64e,
            _ => Kind::Later,
        };
        is_ours.then_some(Self { offset, len, kind })
    }

    /// Picks the slice to judge the file by. The kernel may prefer any other kind to plain arm64, so this does too.
    fn best_in_fat_file(cpu: Cpu, is_wide: bool, count: u32, read_at: ReadAt) -> Option<Self> {
        let entry = |index: u32| {
            let entry_len = if is_wide { FAT_64_ENTRY_LEN } else { FAT_ENTRY_LEN };
            let entry: [u8; 24] = read(read_at, 8 + u64::from(index) * entry_len);
            let word = |at| u64::from(big_endian(&entry, at));
            let (offset, len) =
                if is_wide { (word(8) << 32 | word(12), word(16) << 32 | word(20)) } else { (word(8), word(12)) };
            Self::new(cpu, big_endian(&entry, 0), big_endian(&entry, 4), offset, Some(len))
        };
        (0..count).filter_map(entry).min_by_key(|slice| slice.kind)
    }

    /// Makes this slice's bytes say plain arm64. In such a process the instructions for pointer
    /// authentication do nothing, and an arm64 library loads.
    pub fn relabel(self, bytes: &mut [u8]) {
        if self.kind == Kind::Arm64e
            && let Some(subtype) = bytes.get_mut(SUBTYPE..SUBTYPE + 4)
        {
            subtype.fill(0);
        }
    }
}

impl Image {
    pub fn read(cpu: Cpu, read_at: ReadAt) -> Self {
        let head: [u8; 12] = read(read_at, 0);
        let slice = match (big_endian(&head, 0), big_endian(&head, 4)) {
            (magic @ (FAT | FAT_64), count @ ..=MAX_SLICES) => {
                Slice::best_in_fat_file(cpu, magic == FAT_64, count, read_at)
            }
            _ if little_endian(&head, 0) == MAGIC => {
                Slice::new(cpu, little_endian(&head, 4), little_endian(&head, SUBTYPE), 0, None)
            }
            _ => return Self::Other,
        };
        slice.map_or(Self::Closed(Obstacle::Architecture), |slice| Self::of_slice(slice, read_at))
    }

    fn of_slice(slice: Slice, read_at: ReadAt) -> Self {
        let read_at: ReadAt = &|offset, buffer| read_at(slice.offset.saturating_add(offset), buffer);
        let count = little_endian(&read::<HEADER_LEN>(read_at, 0), COMMAND_COUNT);
        let (mut at, mut is_restricted, mut signature) = (HEADER_LEN as u64, false, None);
        for _ in 0..count.min(MAX_COMMANDS) {
            let command: [u8; 24] = read(read_at, at);
            match little_endian(&command, 0) {
                SEGMENT => is_restricted |= command[SEGMENT_NAME..].starts_with(b"__RESTRICT\0"),
                CODE_SIGNATURE => {
                    signature = Signature::read(little_endian(&command, SIGNATURE_OFFSET).into(), read_at)
                }
                _ => {}
            }
            at += u64::from(little_endian(&command, 4));
        }
        match signature {
            _ if is_restricted => Self::Closed(Obstacle::Restricted),
            Some(signature) if signature.is_platform && slice.kind != Kind::Later => Self::System(slice),
            _ if slice.kind != Kind::Plain => Self::Closed(Obstacle::Architecture),
            Some(signature) if signature.allows_inserted_libraries(read_at) => Self::Open,
            Some(signature) if signature.needs_its_entitlements(read_at) => Self::Closed(Obstacle::Entitled),
            Some(_) => Self::Hardened(slice),
            None => Self::Open,
        }
    }
}
