//! Keeps the guard in a child's environment, and makes the changes that the controller wants in its command.

use core::ffi::c_char;

use testfence_policy::call::Call;
use testfence_policy::message::RESERVED;
use testfence_policy::patch::{
    ENTRY_TAG, EXEC_MESSAGE, FILTERED_TAG, LENT_VARIABLE, NEW_WORD_MARK, Patch, RUNNER_WORDS, RUNS_VARIABLE, WORD_TAG,
};
use testfence_policy::table::{Area, Table, feature};

use crate::ask::{self, Answer};
use crate::buffer::{c_strings, file_name};
use crate::os::Descriptor;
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

/// Carries out the environment's `RESTORE_VARIABLE` entries, in place.
///
/// # Safety
/// `envp` must be null or a writable list of C strings that no other thread is using.
#[cfg(target_os = "linux")]
pub unsafe fn restore(envp: CStrList) {
    use testfence_policy::patch::RESTORE_VARIABLE;

    let list = envp.cast_mut();
    // SAFETY: as the caller promises. Entries only move towards the front, and a value is a C string too.
    unsafe {
        while let Some(original) = value_in(envp, RESTORE_VARIABLE.as_bytes()) {
            let mut count = 0;
            for entry in c_strings(envp) {
                let is_instruction = value_of(entry, RESTORE_VARIABLE.as_bytes()) == Some(original);
                let kept = if name_of(entry) == name_of(original) { original } else { entry };
                if !is_instruction && (kept.as_ptr() == entry.as_ptr() || kept.contains(&b'=')) {
                    list.add(count).write(kept.as_ptr().cast());
                    count += 1;
                }
            }
            // Go looks past the first null for the auxiliary vector, so no stale entry may be left there.
            while !(*list.add(count)).is_null() {
                list.add(count).write(core::ptr::null());
                count += 1;
            }
        }
    }
}

/// Asks the controller what must change in a command. The answer is a file.
///
/// # Safety
/// `argv` and `envp` must be null or lists of C strings.
#[cold]
#[inline(never)]
unsafe fn ask_about_command(argv: CStrList, envp: CStrList, is_filtered: bool) -> Option<Descriptor> {
    let compose = |write: &mut dyn FnMut(&[u8])| {
        write(RESERVED);
        write(EXEC_MESSAGE);
        if is_filtered {
            write(&[FILTERED_TAG, 0]);
        }
        for (tag, list) in [(WORD_TAG, argv), (ENTRY_TAG, envp)] {
            // SAFETY: as the caller promises.
            unsafe { c_strings(list) }.for_each(|text| [&[tag], text, b"\0"].into_iter().for_each(&mut *write));
        }
    };
    let run = runs::active().next()?;
    let answer =
        scratch::with_joined(&compose, |text| ask::for_verdict(run, &Call::open(libc::AT_FDCWD, text, libc::O_RDWR)));
    let Answer::File(file) = answer?? else { return None };
    Some(file)
}

/// The changes that a child's environment needs in order to stay guarded.
pub struct EnvPatch<'a> {
    table: Table<'static>,
    envp: CStrList,
    /// Whether the parent has removed the guard's variables, and the kernel lane can do without them. They then stay
    /// out, unless the controller wants them back.
    is_filtered: bool,
    /// The controller's answer about the command. It is empty for most programs.
    answer: &'a [u8],
}

impl EnvPatch<'_> {
    /// Returns `None` outside a run. It also reports each watched variable in `envp` to the controller.
    ///
    /// # Safety
    /// `envp` must be null or a list of C strings, and outlive the result.
    pub unsafe fn new(envp: CStrList) -> Option<Self> {
        let table = runs::active().next()?.table()?;
        // SAFETY: as the caller promises.
        let (entries, runs_variable) = unsafe { (c_strings(envp), value_in(envp, RUNS_VARIABLE.as_bytes())) };
        if runs::any_has_feature(feature::WATCHED_VARIABLES) {
            entries.for_each(|entry| guard::notify(&Call::PassVariable(entry)));
        }
        Some(Self { table, envp, is_filtered: runs_variable.is_none() && runs::kernel_lane_suffices(), answer: b"" })
    }

    /// Whether the environment must change even if the controller has nothing to say.
    pub fn is_needed(&self) -> bool {
        let mut is_needed = false;
        if !self.is_filtered {
            self.for_each_change(&mut |_, _| is_needed = true);
        }
        is_needed
    }

    fn answered(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.answer.split(|&byte| byte == 0).filter(|entry| !entry.is_empty())
    }

    fn answered_entries(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.answered().filter(|entry| entry.first() != Some(&NEW_WORD_MARK))
    }

    /// Calls `with` on the name and the pieces of each new value.
    pub fn for_each_change(&self, with: &mut OnChange) {
        for encoded in self.table.names(Area::Patches) {
            let Ok(patch) = postcard::from_bytes::<Patch>(encoded) else { continue };
            if self.answered_entries().any(|entry| name_of(entry) == patch.name) {
                continue;
            }
            // SAFETY: promised to `new`.
            if let Some(pieces) = patch.mend(unsafe { value_in(self.envp, patch.name) }) {
                with(patch.name, &pieces);
            }
        }
    }

    /// Passes a patched copy of the environment to the closure.
    fn with_copy(&self, with: &mut dyn FnMut(CStrList)) -> Option<()> {
        // SAFETY: promised to `new`.
        let entries = unsafe { c_strings(self.envp) };
        let answered = self.answered_entries();
        let (mut slots, mut text_len) = (entries.clone().count() + answered.clone().count() + 1, 0);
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
                        && !answered.clone().any(|new| name_of(new) == name)
                });
                for entry in kept.chain(answered.clone().filter(|entry| entry.contains(&b'='))) {
                    list.add(count).write(entry.as_ptr().cast());
                    count += 1;
                }
                list.add(count).write(core::ptr::null());
            }
            with(list)
        })
    }
}

/// Passes `argv` and `envp` to the closure, or patched copies if they need that. Returns `None` if there is no memory
/// for those.
///
/// # Safety
/// `argv` and `envp` must be null or lists of C strings.
pub unsafe fn with_patched<T>(argv: CStrList, envp: CStrList, with: impl FnOnce(CStrList, CStrList) -> T) -> Option<T> {
    let (mut with, mut result) = (Some(with), None);
    // SAFETY: as the caller promises.
    unsafe { patch_then(argv, envp, &mut |argv, envp| result = with.take().map(|with| with(argv, envp))) };
    result
}

/// Every hook shares this one copy of the code, which keeps the shim small.
#[inline(never)]
unsafe fn patch_then(argv: CStrList, envp: CStrList, with: &mut dyn FnMut(CStrList, CStrList)) {
    // SAFETY: as the caller promises.
    let Some(patch) = (unsafe { EnvPatch::new(envp) }) else { return with(argv, envp) };
    // SAFETY: as the caller promises.
    let file = unsafe {
        let has_trigger_word =
            c_strings(argv).take(RUNNER_WORDS).any(|word| patch.table.contains(Area::Runners, file_name(word)));
        let has = |name: &str| value_in(envp, name.as_bytes()).is_some();
        let must_ask = has_trigger_word || !has(RUNS_VARIABLE) || has(LENT_VARIABLE);
        if must_ask { ask_about_command(argv, envp, patch.is_filtered) } else { None }
    };
    if file.is_none() && !patch.is_needed() {
        return with(argv, envp);
    }
    let len = file.as_ref().and_then(|file| file.seek_to_end().ok()).unwrap_or(0);
    scratch::with_memory(len, |memory| {
        // SAFETY: the memory has this length, and is filled before anything refers to it.
        let answer = unsafe {
            memory.write_bytes(0, len);
            core::slice::from_raw_parts_mut(memory, len)
        };
        // This closes the file, which a child of `posix_spawn` could otherwise see.
        if file.is_some_and(|file| file.read_at(0, answer) != len) {
            return;
        }
        let patch = EnvPatch { answer, ..patch };
        let words = patch.answered().filter_map(|entry| entry.strip_prefix(&[NEW_WORD_MARK]));
        let has_new_words = words.clone().next().is_some();
        scratch::with_list(words.map(|word| word.as_ptr().cast()), |new_argv| {
            patch.with_copy(&mut |envp| with(if has_new_words { new_argv } else { argv }, envp))
        });
    });
}
