//! From a frame to its caller's, by the tables that compilers leave for exceptions.

use std::ops::Range;

use addr2line::gimli::{
    self, BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Register, RegisterRule, UnwindContext,
    UnwindSection,
};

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
    /// The kernel does not tell it, so it may be unknown until some frame has saved it.
    pub fp: Option<u64>,
}

/// How to find the caller's stack pointer, and the rest from that.
#[derive(Clone, Copy)]
pub struct Step {
    pub from_sp: Option<i64>,
    pub from_fp: Option<i64>,
    pub pc_at: i64,
    pub fp_at: Option<i64>,
}

impl Step {
    pub fn take(self, thread: &Thread, frame: Frame) -> Option<Frame> {
        let (base, offset) = frame.fp.zip(self.from_fp).or(Some(frame.sp).zip(self.from_sp))?;
        let sp = base.checked_add_signed(offset).filter(|&sp| sp > frame.sp)?;
        let saved = |offset| thread.word(sp.checked_add_signed(offset)?, 0);
        let pc = saved(self.pc_at).filter(|&pc| pc != 0)? & ADDRESS_BITS;
        Some(Frame { pc, sp, fp: self.fp_at.map_or(frame.fp, saved) })
    }
}

pub struct Tables {
    pub frames: Section,
    /// A static program may have none.
    pub index: Option<Section>,
}

impl Tables {
    pub fn size(&self) -> usize {
        self.frames.bytes.len()
    }

    pub fn step(&self, address: u64, code: impl Fn(Range<u64>) -> Option<Vec<u8>>) -> Option<Step> {
        let frames = EhFrame::new(&self.frames.bytes, NativeEndian);
        let bases = BaseAddresses::default().set_eh_frame(self.frames.address);
        let entry = match &self.index {
            Some(index) => {
                let bases = bases.clone().set_eh_frame_hdr(index.address);
                let index = EhFrameHdr::new(&index.bytes, NativeEndian).parse(&bases, 8).ok()?;
                index.table()?.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset)
            }
            None => frames.fde_for_address(&bases, address, EhFrame::cie_from_offset),
        };
        let (entry, mut context) = (entry.ok()?, UnwindContext::new());
        let row = entry.unwind_info_for_address(&frames, &bases, &mut context, address).ok()?;
        let (from_sp, from_fp) = match *row.cfa() {
            CfaRule::RegisterAndOffset { register: SP, offset } => (Some(offset), None),
            CfaRule::RegisterAndOffset { register: FP, offset } => {
                let size = code(entry.initial_address()..address).filter(|_| IS_X86).and_then(|code| frame_size(&code));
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
        Some(Step { from_sp, from_fp, pc_at, fp_at })
    }
}

/// How far an x86-64 function keeps its stack pointer below its frame pointer, if it has the
/// usual prologue and that distance is fixed.
fn frame_size(code: &[u8]) -> Option<i64> {
    const END_BRANCH: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    const SET_UP_FRAME: &[u8] = &[0x55, 0x48, 0x89, 0xe5];
    let (mut rest, mut size) = (code.strip_prefix(END_BRANCH).unwrap_or(code).strip_prefix(SET_UP_FRAME)?, 0);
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

/// Whether the address after this code can be one that a call returns to.
pub fn ends_in_call(code: &[u8; 16]) -> bool {
    let is_indirect = |len: &usize| code[16 - len] == 0xff && code[17 - len] & 0x38 == 0x10;
    !IS_X86 || code[11] == 0xe8 || [2, 3, 4, 6, 7].iter().any(is_indirect)
}
