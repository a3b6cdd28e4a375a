//! Reads the list of runs from the environment that this process's parent started with.

use testfence_policy::patch::{MAX_RUNS_LEN, RUNS_VARIABLE};

use super::Descriptor;
use super::raw::{self, args};
use crate::buffer::Buffer;

pub fn runs_of_parent(list: &mut Buffer<{ MAX_RUNS_LEN + 1 }>) -> Option<()> {
    let file = open_environment_of_parent()?;
    let (mut chunk, mut offset) = ([0; 512], 0);
    // `list` holds the current entry while that may be the variable, and then its value.
    let (mut is_other_entry, mut is_in_value) = (false, false);
    loop {
        let len = file.read_at(offset, &mut chunk);
        if len == 0 {
            return None;
        }
        offset += len as u64;
        for &byte in chunk.get(..len)? {
            match byte {
                0 if is_in_value => return Some(()),
                0 => {
                    list.truncate(0);
                    is_other_entry = false;
                }
                _ if is_other_entry => {}
                b'=' if !is_in_value => {
                    is_in_value = list.bytes() == RUNS_VARIABLE.as_bytes();
                    is_other_entry = !is_in_value;
                    list.truncate(0);
                }
                _ => list.push(&[byte])?,
            }
        }
    }
}

fn open_environment_of_parent() -> Option<Descriptor> {
    // SAFETY: `getppid` takes nothing.
    let parent = unsafe { raw::call(libc::SYS_getppid, args![]) }.ok()?;
    let mut path = Buffer::<32>::new();
    path.push(b"/proc/")?;
    for power in (0..=parent.checked_ilog10()?).rev() {
        path.push(&[b'0' + (parent.checked_div(10_usize.pow(power))? % 10) as u8])?;
    }
    path.push(b"/environ")?;
    let args = args![libc::AT_FDCWD, path.as_c_str().as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC];
    // SAFETY: the path is a C string. The call carries no pass, because a pass is made from a run's table.
    unsafe { raw::call(libc::SYS_openat, args) }.ok().map(Descriptor::own)
}
