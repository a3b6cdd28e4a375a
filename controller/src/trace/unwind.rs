//! Steps from a stack frame to its caller's, using the `.eh_frame` tables that compilers emit for exceptions.

use std::ops::Range;

use addr2line::gimli::{
    self, BaseAddresses, CfaRule, EhFrame, EhFrameHdr, FrameDescriptionEntry, NativeEndian, Register, RegisterRule,
    UnwindContext, UnwindSection,
};

use super::arm64;
use super::binary::Section;
use super::process::Thread;

pub const IS_X86: bool = cfg!(target_arch = "x86_64");
const SP: Register = if IS_X86 { gimli::X86_64::RSP } else { gimli::AArch64::SP };
const FP: Register = if IS_X86 { gimli::X86_64::RBP } else { gimli::AArch64::X29 };
/// On aarch64, the bits above these may hold a signature.
const ADDRESS_BITS: u64 = if IS_X86 { u64::MAX } else { (1 << 48) - 1 };

#[derive(Clone, Copy)]
pub struct Frame {
    pub pc: u64,
    pub sp: u64,
    /// /proc does not show the frame pointer, so it may be unknown until some frame has saved it on the stack.
    pub fp: Option<u64>,
}

impl Frame {
    pub fn at(pc: u64, sp: u64) -> Self {
        Self { pc, sp, fp: None }
    }
}

/// How to unwind one frame.
#[derive(Clone, Copy)]
pub enum Step {
    /// The caller's stack pointer is at an offset from this frame's `sp` or `fp`. The return address (`pc_at`) and the
    /// saved frame pointer (`fp_at`) are stored at offsets from the caller's stack pointer.
    Saved { from_sp: Option<i64>, from_fp: Option<i64>, pc_at: i64, fp_at: Option<i64> },
    /// A Go function on arm64 that has no frame. Its return address is in a register, which /proc does not show, so its
    /// caller is left out. That is one of Go's own wrappers of system calls.
    PastGoCaller,
}

impl Step {
    /// Returns the frame of the function that called `frame`.
    pub fn apply(self, thread: &Thread, frame: Frame) -> Option<Frame> {
        let Self::Saved { from_sp, from_fp, pc_at, fp_at } = self else {
            // Go keeps a return address at the stack pointer, and just below it the same place in the next frame.
            let sp = thread.word(frame.sp.checked_sub(8)?, 0)?.checked_add(8).filter(|&sp| sp > frame.sp)?;
            return Some(Frame::at(thread.word(frame.sp, 0)?, sp));
        };
        let (base, offset) = match (frame.fp, from_fp) {
            (Some(fp), Some(offset)) => (fp, offset),
            _ => (frame.sp, from_sp?),
        };
        let sp = base.checked_add_signed(offset).filter(|&sp| sp > frame.sp)?;
        let saved = |offset| thread.word(sp.checked_add_signed(offset)?, 0);
        let pc = saved(pc_at).filter(|&pc| pc != 0)? & ADDRESS_BITS;
        Some(Frame { fp: fp_at.map_or(frame.fp, saved), ..Frame::at(pc, sp) })
    }
}

type Bytes<'a> = gimli::EndianSlice<'a, NativeEndian>;

pub struct Tables {
    pub frames: Section,
    /// The `.eh_frame_hdr` section, which a static program may lack.
    pub index: Option<Section>,
}

impl Tables {
    pub fn size(&self) -> usize {
        self.frames.bytes.len()
    }

    fn section(&self) -> (EhFrame<Bytes<'_>>, BaseAddresses) {
        (EhFrame::new(&self.frames.bytes, NativeEndian), BaseAddresses::default().set_eh_frame(self.frames.address))
    }

    /// The entry of the function that contains `address`.
    fn entry(&self, address: u64) -> Option<FrameDescriptionEntry<Bytes<'_>>> {
        let (frames, bases) = self.section();
        let entry = match &self.index {
            Some(index) => {
                let bases = bases.clone().set_eh_frame_hdr(index.address);
                let index = EhFrameHdr::new(&index.bytes, NativeEndian).parse(&bases, 8).ok()?;
                index.table()?.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset)
            }
            None => frames.fde_for_address(&bases, address, EhFrame::cie_from_offset),
        };
        entry.ok()
    }

    pub fn start_of_function(&self, address: u64) -> Option<u64> {
        Some(self.entry(address)?.initial_address())
    }

    pub fn end_of_function(&self, address: u64) -> Option<u64> {
        Some(self.entry(address)?.end_address())
    }

    /// Finds how to unwind the frame that is running at `address`. `read_code` reads a range of the binary's code.
    pub fn step(&self, address: u64, read_code: impl Fn(Range<u64>) -> Option<Vec<u8>>) -> Option<Step> {
        let ((frames, bases), entry) = (self.section(), self.entry(address)?);
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(&frames, &bases, &mut context, address).ok()?;
        let (from_sp, from_fp) = match *row.cfa() {
            CfaRule::RegisterAndOffset { register: SP, offset } => (Some(offset), None),
            CfaRule::RegisterAndOffset { register: FP, offset } => {
                // The frame pointer may be unknown, so also try to derive an offset from the stack pointer.
                let measure = if IS_X86 { frame_size } else { arm64::frame_size };
                let size = read_code(entry.initial_address()..address).and_then(|code| measure(&code));
                (size.and_then(|size| size.checked_add(offset)), Some(offset))
            }
            _ => return None,
        };
        let Some(RegisterRule::Offset(pc_at)) = row.register(entry.cie().return_address_register()) else {
            return None;
        };
        let fp_at = match row.register(FP) {
            Some(RegisterRule::Offset(offset)) => Some(offset),
            None | Some(RegisterRule::SameValue) => None,
            Some(_) => return None,
        };
        Some(Step::Saved { from_sp, from_fp, pc_at, fp_at })
    }
}

/// How far an x86-64 function keeps its stack pointer below its frame pointer, if it has the
/// usual prologue and that distance is fixed.
fn frame_size(code: &[u8]) -> Option<i64> {
    const SET_UP_FRAME: &[u8] = &[0x55, 0x48, 0x89, 0xe5];
    // A compiler may put a test that needs no frame, such as an early return, before the prologue.
    let mut rest = &code[memchr::memmem::find(code, SET_UP_FRAME)? + SET_UP_FRAME.len()..];
    let mut size = 0;
    loop {
        (rest, size) = match rest {
            // push
            [0x50..=0x57, rest @ ..] | [0x41, 0x50..=0x57, rest @ ..] => (rest, size + 8),
            // sub rsp, N
            [0x48, 0x83, 0xec, n, rest @ ..] => (rest, size + i64::from(*n as i8)),
            [0x48, 0x81, 0xec, a, b, c, d, rest @ ..] => (rest, size + i64::from(i32::from_le_bytes([*a, *b, *c, *d]))),
            _ => break,
        };
    }
    let may_move_sp = |bytes: &[u8]| match bytes {
        // sub or and, with a constant
        [0x48, 0x81 | 0x83, 0xec | 0xe4] => true,
        // sub or mov, from a register
        [0x48 | 0x4c, 0x29 | 0x89, operands] => operands & 0xc7 == 0xc4,
        _ => false,
    };
    (!rest.windows(3).any(may_move_sp)).then_some(size)
}

/// Whether this code can end with a call instruction, so that the address after it can be a return address.
pub fn ends_in_call(code: &[u8; 16]) -> bool {
    if !IS_X86 {
        return arm64::is_call([code[12], code[13], code[14], code[15]]);
    }
    // On x86-64 a direct call is 0xe8 and four more bytes. An indirect call is `0xff /2`, in several lengths.
    let is_indirect = |len: &usize| code[16 - len] == 0xff && code[17 - len] & 0x38 == 0x10;
    code[11] == 0xe8 || [2, 3, 4, 6, 7].iter().any(is_indirect)
}
