//! The seccomp filter, made from the list of checked calls.

use libc::{
    BPF_ABS, BPF_ALU, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_MISC, BPF_MUL, BPF_RET, BPF_TAX,
    BPF_W, BPF_X, BPF_XOR, SECCOMP_RET_ALLOW, SECCOMP_RET_USER_NOTIF, sock_filter,
};
use testfence_policy::call::OpenFlags;
use testfence_policy::syscall::{CALLS, PASS_FACTORS, When};

pub const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
/// The number of `brk` on both i386 and 32-bit Arm. Every program calls it as it starts, so trapping it lets the
/// controller report 32-bit programs.
const FOREIGN_BRK: u32 = 45;

// Offsets in `struct seccomp_data`, on a little-endian machine.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;

/// The offset of the low 32 bits of a system call's argument.
const fn low(argument: u8) -> u32 {
    16 + 8 * argument as u32
}

const fn high(argument: u8) -> u32 {
    low(argument) + 4
}

fn op(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: u32) -> sock_filter {
    op(BPF_LD | BPF_W | BPF_ABS, offset)
}

/// Skips `jt` instructions if the test holds, and otherwise `jf`.
fn jump_if(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..op(BPF_JMP | code, k) }
}

fn allow() -> sock_filter {
    op(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
}

fn notify() -> sock_filter {
    op(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)
}

/// A jump to the code that checks the shim's pass. [`program`] fills in the distance once it is known.
fn jump_to_pass_check() -> sock_filter {
    op(BPF_JMP | BPF_JA, 0)
}

/// Builds the filter. A call that is not listed is allowed by its number alone, which lets the kernel cache that result
/// and skip the filter.
pub fn program(key: u32, traps_reads: bool) -> Vec<sock_filter> {
    let mut trapped: Vec<_> = CALLS.iter().filter_map(|&(number, when)| Some((number as u32, when?))).collect();
    trapped.sort_by_key(|(number, _)| *number);
    // For a foreign architecture, trap only `brk`.
    let mut program = vec![load(ARCH), jump_if(BPF_JEQ, ARCHITECTURE, 4, 0)];
    program.extend([load(NUMBER), jump_if(BPF_JEQ, FOREIGN_BRK, 0, 1), notify(), allow(), load(NUMBER)]);
    program.extend(search(&trapped, traps_reads));

    let len = program.len();
    for (index, jump) in program.iter_mut().enumerate().filter(|(_, found)| found.code == jump_to_pass_check().code) {
        jump.k = (len - index - 1) as u32;
    }
    // Compute the same value as `syscall::pass`, and allow the call if the high half of its sixth argument matches.
    let (save_in_x, xor_x) = (op(BPF_MISC | BPF_TAX, 0), op(BPF_ALU | BPF_XOR | BPF_X, 0));
    let multiply = |factor| op(BPF_ALU | BPF_MUL | BPF_K, factor);
    program.extend([
        load(low(1)),
        multiply(PASS_FACTORS[0]),
        save_in_x,
        load(low(0)),
        xor_x,
        multiply(PASS_FACTORS[1]),
        save_in_x,
    ]);
    program.extend([load(NUMBER), xor_x, op(BPF_ALU | BPF_XOR | BPF_K, key), save_in_x]);
    program.extend([load(high(5)), jump_if(BPF_JEQ | BPF_X, 0, 0, 1), allow(), notify()]);
    program
}

/// Emits a binary search for the call's number. `calls` must be sorted.
fn search(calls: &[(u32, When)], traps_reads: bool) -> Vec<sock_filter> {
    if calls.len() > 6 {
        let (lower, upper) = calls.split_at(calls.len() / 2);
        let first = search(lower, traps_reads);
        let skip = u8::try_from(first.len()).expect("half the calls take under 256 instructions");
        return [vec![jump_if(BPF_JGE, upper[0].0, skip, 0)], first, search(upper, traps_reads)].concat();
    }
    let mut program = Vec::new();
    for &(number, when) in calls {
        let body = match when {
            When::Opens(flags) if !traps_reads => {
                vec![
                    load(low(flags)),
                    jump_if(BPF_JSET, OpenFlags::WRITING as u32, 0, 1),
                    jump_to_pass_check(),
                    allow(),
                ]
            }
            When::Always | When::Opens(_) => vec![jump_to_pass_check()],
            When::Given(argument) => {
                vec![
                    load(low(argument)),
                    jump_if(BPF_JEQ, 0, 0, 2),
                    load(high(argument)),
                    jump_if(BPF_JEQ, 0, 1, 0),
                    jump_to_pass_check(),
                    allow(),
                ]
            }
        };
        program.push(jump_if(BPF_JEQ, number, 0, body.len() as u8));
        program.extend(body);
    }
    program.push(allow());
    program
}
