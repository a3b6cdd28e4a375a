//! Finds this process's command where libc does not pass it to constructors.

use core::ffi::c_char;

use crate::lists::List;

/// The kernel leaves three things in a row on the stack: the number of words, the words, and the variables.
///
/// Returns `None` if an earlier constructor has moved the variables elsewhere, or if the loader was run as a command,
/// since the words are then not those of the file that was executed.
pub fn words_before(variables: List) -> Option<*const *const c_char> {
    // SAFETY: `getauxval` takes no pointer.
    let (loader, top) = unsafe { (libc::getauxval(libc::AT_BASE), libc::getauxval(libc::AT_EXECFN) as usize) };
    let (bottom, variables) = (&raw const top as usize, variables.as_ptr());
    if loader == 0 || !(bottom..top).contains(&(variables as usize)) {
        return None;
    }
    // No word's address is as small as their number. The list of words ends with a null.
    let lists = (1..).map(|count| (count, variables.wrapping_sub(count + 1)));
    let mut lists = lists.take_while(|&(_, words)| words as usize > bottom);
    // SAFETY: all of the stack between this frame and its top can be read.
    lists.find(|&(count, words)| unsafe { *words.sub(1) } as usize == count).map(|(_, words)| words)
}
