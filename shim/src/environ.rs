//! Keeps the guard in a child's environment.

use core::ffi::c_char;

use testfence_policy::call::Call;
use testfence_policy::message::RESERVED;
use testfence_policy::patch::{ENTRY_TAG, EXEC_MESSAGE, LENT_VARIABLE, Patch, RUNNER_WORDS, RUNS_VARIABLE, WORD_TAG};
use testfence_policy::table::{Area, Table, feature};

use crate::ask::{self, Answer};
use crate::buffer::{c_strings, file_name};
use crate::{guard, runs, scratch};

pub type CStrList = *const *const c_char;
type OnChange<'a> = dyn FnMut(&[u8], &[&[u8]]) + 'a;

/// # Safety
/// `envp` must be null or a list of C strings.
pub unsafe fn value_in(envp: CStrList, name: &[u8]) -> Option<&'static [u8]> {
    // SAFETY: as the caller promises. If a name occurs twice the loader uses the last, so this does too.
    unsafe { c_strings(envp) }.filter_map(|entry| value_of(entry, name)).last()
}

fn value_of<'a>(entry: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    (entry.get(name.len()) == Some(&b'=') && entry.starts_with(name)).then(|| &entry[name.len() + 1..])
}

fn name_of(entry: &[u8]) -> &[u8] {
    entry.split(|&byte| byte == b'=').next().unwrap_or(entry)
}

/// Asks the controller whether a command is a test runner, and what its adapter needs.
///
/// # Safety
/// `argv` and `envp` must be null or lists of C strings.
#[cold]
#[inline(never)]
unsafe fn ask_about_runner(argv: CStrList, envp: CStrList) -> Option<&'static [u8]> {
    let compose = |write: &mut dyn FnMut(&[u8])| {
        write(RESERVED);
        write(EXEC_MESSAGE);
        for (tag, list) in [(WORD_TAG, argv), (ENTRY_TAG, envp)] {
            // SAFETY: as the caller promises.
            unsafe { c_strings(list) }.for_each(|text| [&[tag], text, b"\0"].into_iter().for_each(&mut *write));
        }
    };
    let run = runs::active().next()?;
    let answer =
        scratch::with_joined(&compose, |text| ask::for_verdict(run, &Call::open(libc::AT_FDCWD, text, libc::O_RDWR)));
    let Answer::File(file) = answer?? else { return None };
    // The answer has to last until the exec, so it is never unmapped. A parent that spawns a runner keeps the
    // page.
    let (start, len) = file.map_shared(1).ok()?;
    // SAFETY: the mapping has this length, and is never changed or unmapped.
    Some(unsafe { core::slice::from_raw_parts(start.cast(), len) })
}

/// The changes that a child's environment needs in order to stay guarded.
pub struct EnvPatch {
    table: Table<'static>,
    envp: CStrList,
    /// The variables that a test runner's adapter needs, as the controller sent them. Empty for other programs.
    runner_entries: &'static [u8],
}

impl EnvPatch {
    /// Returns `None` if the environment can stay as it is. It also reports each watched variable in `envp` to
    /// the controller.
    ///
    /// # Safety
    /// `argv` and `envp` must be null or lists of C strings, and outlive the result.
    pub unsafe fn needed_for(argv: CStrList, envp: CStrList) -> Option<Self> {
        let table = runs::active().next()?.table()?;
        // SAFETY: as the caller promises.
        let (words, entries, runs_variable) =
            unsafe { (c_strings(argv), c_strings(envp), value_in(envp, RUNS_VARIABLE.as_bytes())) };
        if runs::any_has_feature(feature::WATCHED_VARIABLES) {
            entries.for_each(|entry| guard::notify(&Call::PassVariable(entry)));
        }
        let may_be_runner = words.take(RUNNER_WORDS).any(|word| table.contains(Area::Runners, file_name(word)))
            // SAFETY: as the caller promises.
            || unsafe { c_strings(argv).next().and(value_in(envp, LENT_VARIABLE.as_bytes())) }.is_some();
        // SAFETY: as the caller promises.
        let answer = if may_be_runner { unsafe { ask_about_runner(argv, envp) } } else { None };
        // Where the kernel lane suffices, a cleared environment stays cleared, unless a runner needs its adapter.
        let must_keep_guard = runs_variable.is_some() || answer.is_some() || !runs::kernel_lane_suffices();
        let env_patch = Self { table, envp, runner_entries: answer.unwrap_or_default() };
        let mut needed = answer.is_some();
        if must_keep_guard {
            env_patch.for_each_change(&mut |_, _| needed = true);
        }
        needed.then_some(env_patch)
    }

    /// Calls `with` on the name and the pieces of each new value.
    pub fn for_each_change(&self, with: &mut OnChange) {
        for encoded in self.table.names(Area::Patches) {
            let Ok(patch) = postcard::from_bytes::<Patch>(encoded) else { continue };
            // SAFETY: promised to `needed_for`.
            if let Some(pieces) = patch.mend(unsafe { value_in(self.envp, patch.name) }) {
                with(patch.name, &pieces);
            }
        }
    }

    /// Passes a patched copy of the environment to the closure.
    fn with_copy<T>(&self, with: impl FnOnce(CStrList) -> T) -> Option<T> {
        // SAFETY: promised to `needed_for`.
        let entries = unsafe { c_strings(self.envp) };
        let for_runner = self.runner_entries.split(|&byte| byte == 0).filter(|entry| !entry.is_empty());
        let (mut slots, mut text_len) = (entries.clone().count() + for_runner.clone().count() + 1, 0);
        self.for_each_change(&mut |name, pieces| {
            slots += 1;
            text_len += name.len() + 2 + pieces.iter().map(|piece| piece.len()).sum::<usize>();
        });
        let list_len = slots * size_of::<usize>();
        scratch::with_memory(list_len + text_len, |scratch| {
            let list = scratch.cast::<*const c_char>();
            // SAFETY: the scratch is aligned, and has room for all that was counted above.
            unsafe {
                let (mut count, mut text) = (0, scratch.add(list_len));
                self.for_each_change(&mut |name, pieces| {
                    list.add(count).write(text.cast());
                    count += 1;
                    for piece in [name, b"="].iter().chain(pieces).chain([&&b"\0"[..]]) {
                        text.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                        text = text.add(piece.len());
                    }
                });
                list.add(count).write(core::ptr::null());
                let changed = c_strings(list).take(count);
                let kept = entries.filter(|entry| {
                    let name = name_of(entry);
                    !changed.clone().any(|new| value_of(new, name).is_some())
                        && !for_runner.clone().any(|new| name_of(new) == name)
                });
                for entry in kept.chain(for_runner.clone().filter(|entry| entry.contains(&b'='))) {
                    list.add(count).write(entry.as_ptr().cast());
                    count += 1;
                }
                list.add(count).write(core::ptr::null());
            }
            with(list)
        })
    }
}

/// Passes `envp` to the closure, or a patched copy if it needs one. Returns `None` if there is no memory for
/// that.
///
/// # Safety
/// `argv` and `envp` must be null or lists of C strings.
pub unsafe fn with_patched<T>(argv: CStrList, envp: CStrList, with: impl FnOnce(CStrList) -> T) -> Option<T> {
    // SAFETY: as the caller promises.
    match unsafe { EnvPatch::needed_for(argv, envp) } {
        Some(env_patch) => env_patch.with_copy(with),
        None => Some(with(envp)),
    }
}
