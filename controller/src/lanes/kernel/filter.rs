//! The seccomp filter, made from the list of checked calls.

use libc::{
    BPF_ABS, BPF_ALU, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_MISC, BPF_MUL, BPF_RET, BPF_TAX,
    BPF_W, BPF_X, BPF_XOR, SECCOMP_RET_ALLOW, SECCOMP_RET_USER_NOTIF, sock_filter,
};
use testfence_policy::call::OpenFlags;
use testfence_policy::syscall::{CALLS, PASS_FACTORS, When};

pub const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
/// On i386 and 32-bit Arm alike, every program starts with it. It is trapped only to tell of them.
const FOREIGN_BRK: u32 = 45;

// Offsets in `struct seccomp_data`, on a little-endian machine.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;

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
fn test(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..op(BPF_JMP | code, k) }
}

fn allow() -> sock_filter {
    op(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
}

fn notify() -> sock_filter {
    op(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)
}

/// Stands for a jump to the check of the pass, until that has an address.
fn to_pass() -> sock_filter {
    op(BPF_JMP | BPF_JA, 0)
}

/// A call that is not listed is allowed by its number alone, which lets the kernel skip the filter.
pub fn program(key: u32, traps_reads: bool) -> Vec<sock_filter> {
    let mut trapped: Vec<_> = CALLS.iter().filter_map(|&(number, when)| Some((number as u32, when?))).collect();
    trapped.sort_by_key(|(number, _)| *number);
    let mut program = vec![load(ARCH), test(BPF_JEQ, ARCHITECTURE, 4, 0)];
    program.extend([load(NUMBER), test(BPF_JEQ, FOREIGN_BRK, 0, 1), notify(), allow(), load(NUMBER)]);
    program.extend(search(&trapped, traps_reads));

    let len = program.len();
    for (index, jump) in program.iter_mut().enumerate().filter(|(_, found)| found.code == to_pass().code) {
        jump.k = (len - index - 1) as u32;
    }
    // `syscall::pass`, over again.
    let (keep, mix) = (op(BPF_MISC | BPF_TAX, 0), op(BPF_ALU | BPF_XOR | BPF_X, 0));
    let times = |factor| op(BPF_ALU | BPF_MUL | BPF_K, factor);
    program.extend([load(low(1)), times(PASS_FACTORS[0]), keep, load(low(0)), mix, times(PASS_FACTORS[1]), keep]);
    program.extend([load(NUMBER), mix, op(BPF_ALU | BPF_XOR | BPF_K, key), keep]);
    program.extend([load(high(5)), test(BPF_JEQ | BPF_X, 0, 0, 1), allow(), notify()]);
    program
}

/// Finds the call's number among these, which are sorted, by halving.
fn search(calls: &[(u32, When)], traps_reads: bool) -> Vec<sock_filter> {
    if calls.len() > 6 {
        let (lower, upper) = calls.split_at(calls.len() / 2);
        let first = search(lower, traps_reads);
        let skip = u8::try_from(first.len()).expect("half the calls take under 256 instructions");
        return [vec![test(BPF_JGE, upper[0].0, skip, 0)], first, search(upper, traps_reads)].concat();
    }
    let mut program = Vec::new();
    for &(number, when) in calls {
        let body = match when {
            When::Opens(flags) if !traps_reads => {
                vec![load(low(flags)), test(BPF_JSET, OpenFlags::WRITING as u32, 0, 1), to_pass(), allow()]
            }
            When::Always | When::Opens(_) => vec![to_pass()],
            When::Given(argument) => {
                vec![
                    load(low(argument)),
                    test(BPF_JEQ, 0, 0, 2),
                    load(high(argument)),
                    test(BPF_JEQ, 0, 1, 0),
                    to_pass(),
                    allow(),
                ]
            }
        };
        program.push(test(BPF_JEQ, number, 0, body.len() as u8));
        program.extend(body);
    }
    program.push(allow());
    program
}
