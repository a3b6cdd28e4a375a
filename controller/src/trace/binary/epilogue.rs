//! Steps out of an x86-64 function that has no unwind table, as none of musl's has.
//!
//! It follows the code from where the function will go on until it returns, and adds up how the stack pointer moves.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use crate::trace::unwind::Step;

const MAX_INSTRUCTIONS: usize = 2000;
const MAX_INSTRUCTION_LEN: u64 = 15;
const WORD: i64 = 8;

/// One way through the code. Its offsets are from the stack pointer at the start.
#[derive(Clone, Copy, Default)]
struct Route {
    address: u64,
    sp: i64,
    /// Where the caller's frame pointer was saved before the start.
    saved_fp: Option<i64>,
    /// Where the code has saved the frame pointer since, as a function that it ends by jumping to may do.
    pushed_fp: Option<i64>,
    sp_at_call: Option<i64>,
}

/// Finds how to unwind the frame that will go on at `address`. `read_code` reads a range of the binary's code.
pub fn step(address: u64, read_code: impl Fn(Range<u64>) -> Option<Vec<u8>>) -> Option<Step> {
    let (mut routes, mut seen) = (VecDeque::from([Route { address, ..Route::default() }]), HashSet::new());
    while let Some(mut route) = routes.pop_front().filter(|_| seen.len() < MAX_INSTRUCTIONS) {
        if !seen.insert(route.address) {
            continue;
        }
        let Some(code) = read_code(route.address..route.address.saturating_add(MAX_INSTRUCTION_LEN)) else { continue };
        let instruction = Decoder::with_ip(64, &code, route.address, DecoderOptions::NONE).decode();
        route.address = instruction.next_ip();
        let target = (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64());
        let branch = target.map(|address| Route { address, ..route });
        match instruction.mnemonic() {
            Mnemonic::Ret => {
                if let Some(step) = route.step_at_return() {
                    return Some(step);
                }
            }
            // The callee may never return, so the routes with fewer calls go first.
            Mnemonic::Call => routes.push_back(Route { sp_at_call: route.sp_at_call.or(Some(route.sp)), ..route }),
            Mnemonic::Jmp => branch.into_iter().for_each(|branch| routes.push_front(branch)),
            _ => branch.into_iter().chain(route.past(&instruction)).for_each(|next| routes.push_front(next)),
        }
    }
    None
}

impl Route {
    /// `None` if the code ends here, or moves the stack pointer by an amount that it does not show.
    fn past(mut self, instruction: &Instruction) -> Option<Self> {
        let register =
            if instruction.op0_kind() == OpKind::Register { instruction.op0_register() } else { Register::None };
        let constant = || instruction.try_immediate(1).ok().map(|constant| constant as i64);
        match (instruction.mnemonic(), register) {
            (Mnemonic::INVALID | Mnemonic::Hlt | Mnemonic::Int3 | Mnemonic::Ud2 | Mnemonic::Leave, _) => return None,
            (Mnemonic::Push, _) => {
                self.sp -= WORD;
                if register == Register::RBP {
                    self.pushed_fp.get_or_insert(self.sp);
                }
            }
            (Mnemonic::Add, Register::RSP) => self.sp += constant()?,
            (Mnemonic::Sub, Register::RSP) => self.sp -= constant()?,
            (_, Register::RSP) => return None,
            (Mnemonic::Pop, _) => {
                if register == Register::RBP && self.pushed_fp.take_if(|pushed| *pushed == self.sp).is_none() {
                    self.saved_fp.get_or_insert(self.sp);
                }
                self.sp += WORD;
            }
            _ => {}
        }
        Some(self)
    }

    fn step_at_return(self) -> Option<Step> {
        let callers_sp = self.sp + WORD;
        // Every call is made with the stack at a multiple of two words. A route that has run on into the next
        // function, after a call that never returns, is one word out.
        if self.sp < 0 || self.sp_at_call.is_some_and(|sp| (callers_sp - sp) % (2 * WORD) != 0) {
            return None;
        }
        let fp_at = self.saved_fp.map(|saved| saved - callers_sp);
        Some(Step::Saved { from_sp: Some(callers_sp), from_fp: None, pc_at: -WORD, fp_at })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: &[u8] = &[0xe8, 0, 0, 0, 0];
    const RETURN: &[u8] = &[0xc3];
    const PUSH_FP: &[u8] = &[0x55];
    const POP_FP: &[u8] = &[0x5d];
    const POP_OTHER: &[u8] = &[0x5b];
    const FREE_24_BYTES: &[u8] = &[0x48, 0x83, 0xc4, 24];
    const SP_FROM_FP: &[u8] = &[0x48, 0x89, 0xec];
    const MAYBE_SKIP_6_BYTES: &[u8] = &[0x74, 6];
    const LOOP_FOR_EVER: &[u8] = &[0xeb, 0xfe];

    #[test]
    fn a_frame_is_measured_only_by_a_route_that_surely_returns_from_it() {
        let cases: [(&[&[u8]], _); 7] = [
            (&[RETURN], Some((8, None))),
            (&[CALL, FREE_24_BYTES, POP_FP, POP_OTHER, RETURN], Some((48, Some(-24)))),
            (&[POP_OTHER, PUSH_FP, CALL, POP_FP, RETURN], Some((16, None))),
            (&[MAYBE_SKIP_6_BYTES, CALL, RETURN, FREE_24_BYTES, RETURN], Some((32, None))),
            (&[CALL, PUSH_FP, POP_FP, RETURN], None),
            (&[SP_FROM_FP, POP_FP, RETURN], None),
            (&[LOOP_FOR_EVER, RETURN], None),
        ];
        for (instructions, expected) in cases {
            let code = instructions.concat();
            let found = step(0, |range| code.get(range.start as usize..).map(<[u8]>::to_vec));
            let offsets = |step| match step {
                Step::Saved { from_sp, fp_at, .. } => (from_sp.unwrap(), fp_at),
                Step::PastGoCaller => unreachable!(),
            };
            assert_eq!(found.map(offsets), expected, "{instructions:x?}");
        }
    }
}
