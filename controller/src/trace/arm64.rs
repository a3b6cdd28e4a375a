//! Decodes the few arm64 instructions that the walk needs.

type Instruction = [u8; 4];

/// Whether this is `bl`, `blr`, or a form of `blr` that checks a signature.
pub fn is_call(instruction: Instruction) -> bool {
    let bits = u32::from_le_bytes(instruction);
    bits >> 26 == 0b10_0101 || bits & 0xfeff_f000 == 0xd63f_0000
}

/// Where the instruction at `address` leads, if it is `b`. Its lower 26 bits count instructions.
pub fn jump_target(address: u64, instruction: Instruction) -> Option<u64> {
    let bits = i32::from_le_bytes(instruction);
    if bits >> 26 == 0b00_0101 { address.checked_add_signed((bits << 6 >> 4).into()) } else { None }
}

/// Each instruction of the code that starts at `address`, with its own address.
pub fn instructions(address: u64, code: &[u8]) -> impl Iterator<Item = (u64, Instruction)> {
    (address..).step_by(4).zip(code.as_chunks().0.iter().copied())
}

/// A return address in the function that does the work of the one at `start`, which may only jump on to another.
/// `rest_of_function` reads the code from an address to its function's end.
pub fn first_return_address(mut start: u64, rest_of_function: impl Fn(u64) -> Option<Vec<u8>>) -> Option<u64> {
    const MOST_JUMPS: usize = 4;
    for _ in 0..MOST_JUMPS {
        let code = rest_of_function(start)?;
        if let Some((address, _)) = instructions(start, &code).find(|&(_, instruction)| is_call(instruction)) {
            return Some(address + 4);
        }
        start = instructions(start, &code).find_map(|(address, instruction)| jump_target(address, instruction))?;
    }
    None
}

/// How far a function keeps its stack pointer below its frame pointer at the end of `code`, if that distance is fixed.
pub fn frame_size(code: &[u8]) -> Option<i64> {
    const FP: u32 = 29;
    const SP: u32 = 31;
    // The upper nine bits of instructions that take a constant.
    const ADD: u32 = 0b1_0010_0010;
    const SUB: u32 = 0b1_1010_0010;
    const AND: u32 = 0b1_0010_0100;
    // The upper eleven bits of a `sub` that takes a register, and can write the stack pointer.
    const SUB_REGISTER: u32 = 0b110_0101_1001;
    let mut size = None;
    for bits in code.as_chunks().0.iter().copied().map(u32::from_le_bytes) {
        let counts_pages = bits & 1 << 22 != 0;
        let constant = i64::from(bits >> 10 & 0xfff) << if counts_pages { 12 } else { 0 };
        match (bits >> 23, bits & 31, bits >> 5 & 31) {
            (ADD, FP, SP) => size = size.or(Some(constant)),
            (SUB, SP, SP) => size = size.map(|size| size + constant),
            // This is an early return.
            (ADD, SP, SP) => {}
            (ADD | SUB | AND, SP, _) => return None,
            // This is where a loop that grows the stack by pages will end.
            (SUB, _, SP) if counts_pages => return None,
            (_, SP, _) if bits >> 21 == SUB_REGISTER => return None,
            _ => {}
        }
    }
    size
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTHING: u32 = 0xd503_201f;
    const CALL: u32 = 0x9400_0010;
    const BACK_BY_THREE: u32 = 0x17ff_fffd;
    const TO_ITSELF: u32 = 0x1400_0000;

    const FP_32_ABOVE_SP: u32 = 0x9100_83fd;
    const TAKE_96_BYTES: u32 = 0xd101_83ff;
    const TAKE_A_PAGE: u32 = 0xd140_07ff;
    const ALIGN_SP: u32 = 0x927b_e93f;
    const TAKE_BY_REGISTER: u32 = 0xcb20_63ff;

    #[test]
    fn a_frame_is_measured_only_if_its_size_is_fixed() {
        let cases: [(&[u32], _); 5] = [
            (&[TAKE_96_BYTES, FP_32_ABOVE_SP, CALL], Some(32)),
            (&[FP_32_ABOVE_SP, TAKE_A_PAGE, TAKE_96_BYTES], Some(32 + 4096 + 96)),
            (&[FP_32_ABOVE_SP, ALIGN_SP], None),
            (&[FP_32_ABOVE_SP, TAKE_BY_REGISTER], None),
            (&[TAKE_96_BYTES], None),
        ];
        for (words, expected) in cases {
            assert_eq!(frame_size(&Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()))), expected);
        }
    }

    #[test]
    fn jumps_are_followed_to_the_function_that_makes_a_call() {
        let functions = [(0, vec![NOTHING, CALL]), (8, vec![NOTHING, BACK_BY_THREE]), (16, vec![TO_ITSELF])];
        let read = |address| {
            let (_, words) = functions.iter().find(|(start, _)| *start == address)?;
            Some(words.iter().flat_map(|word| word.to_le_bytes()).collect())
        };
        assert_eq!([0, 8, 16, 20].map(|start| first_return_address(start, read)), [Some(8), Some(8), None, None]);
    }
}
