//! Shadow mode's private copy, on which live writes succeed.
//!
//! No path is ever rewritten, since neither lane sees `stat` or `readdir`. Either an overlay lies over the real files, or
//! `$HOME` names a throwaway directory. The judge then says whether a write would stay on that copy.

mod differences;
mod home;
mod keeping;
mod moves;
mod overlay;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use testfence_policy::call::{Call, Change};

use self::home::ThrowawayHome;
pub use self::moves::complete_move;
use self::overlay::Overlay;
use crate::config::CommandEnvironment;
use crate::error::{Context, Error, Result};
use crate::isolate::workspace;
use crate::judge::{Copies, End, Judge, Write};
use crate::model::{Caller, ShadowMethod};
use crate::os::namespaces;
use crate::rules::Policy;
use crate::rules::tools::TOOLS;
use crate::state::install::make_directory;

/// What stands before and after the cause, where the overlay was asked for in vain.
pub const NO_OVERLAY: [&str; 2] = ["the overlay can't be had: ", "; or use --shadow auto or --shadow home"];

pub struct Shadow {
    method: Method,
    pub copies: Arc<Copies>,
    /// Why there is no overlay, where that was the first choice.
    pub why_no_overlay: Option<String>,
    /// It holds the copy, and is in the run's own directory, which `prune` knows.
    directory: PathBuf,
    /// By the real file's path.
    diverted: Mutex<BTreeMap<PathBuf, Diverted>>,
}

enum Method {
    Overlay(Overlay),
    Home(ThrowawayHome),
}

/// What is known of the diverted calls to one file.
#[derive(Default)]
struct Diverted {
    tests: BTreeSet<Arc<str>>,
    /// Whether one was a rename, which may have taken a whole tree along.
    was_moved: bool,
    was_removed: bool,
}

impl Shadow {
    /// Makes the copy. For an overlay, that moves this process into namespaces of its own, so it must have no other thread.
    pub fn create(policy: &Policy, run_directory: &Path) -> Result<Self> {
        let directory = run_directory.join("shadow");
        make_directory(&directory, 0o711).context("make a directory for the private copy")?;
        let overlay = match policy.settings().shadow {
            ShadowMethod::Home => Err(None),
            _ => Overlay::mount(policy, &directory).map_err(|cause| Some(cause.to_string())),
        };
        let (method, copies, why_no_overlay) = match overlay {
            Ok((overlay, copies)) => (Method::Overlay(overlay), copies, None),
            Err(Some(why)) if policy.settings().shadow == ShadowMethod::Overlay || namespaces::has_entered() => {
                let _ = workspace::remove(&directory);
                return Err(Error::own(NO_OVERLAY.join(&why)));
            }
            Err(why) => {
                let (home, copies) = ThrowawayHome::create(policy, &directory).context("make a throwaway home")?;
                (Method::Home(home), copies, why)
            }
        };
        Ok(Self { method, copies: copies.into(), why_no_overlay, directory, diverted: Mutex::default() })
    }

    pub fn method(&self) -> ShadowMethod {
        match self.method {
            Method::Overlay(_) => ShadowMethod::Overlay,
            Method::Home(_) => ShadowMethod::Home,
        }
    }

    pub fn set_variables(&self, policy: &Policy, variables: &mut CommandEnvironment) {
        for (name, value) in TOOLS.values().flat_map(|tool| &tool.no_update_check).filter(|_| policy.settings().offline)
        {
            if variables.get(name).or(variables.get(&name.to_uppercase())).is_none() {
                variables.set(name, value);
            }
        }
        if let Method::Home(home) = &self.method {
            home.set_variables(&policy.settings().project, variables);
        }
    }

    /// Makes way for a call that would remove or rename an allowed folder.
    pub fn release(&self, judge: &Judge, caller: &Caller, call: &Call) -> io::Result<()> {
        let Method::Overlay(overlay) = &self.method else { return Ok(()) };
        if matches!(call, Call::Change(Change::Rmdir, _) | Call::Rename(..) | Call::Exchange(..)) {
            for end in judge.ends(caller, call)? {
                // If this fails, so does the call, with `EBUSY`.
                let _ = overlay.release(&end, &judge.policy);
            }
        }
        Ok(())
    }

    /// Copies the files that a leaking call is about to write, where that was left until now. If this fails, the call
    /// finds no copy, and so is refused or fails by itself.
    pub fn prepare(&self, judge: &Judge, ends: &[End]) -> io::Result<()> {
        // The lock also keeps two calls from copying one file.
        let diverted = self.diverted.lock().unwrap();
        for end in ends {
            if judge.is_older_than_run(&end.path)? {
                self.copies.note_replaced(&end.path);
            }
            let copied = match &self.method {
                Method::Overlay(overlay) => overlay.copy_file(end, &judge.policy, &self.copies),
                // What the run has removed or replaced must not come back.
                Method::Home(_) if diverted.contains_key(&end.path) => Ok(()),
                Method::Home(_)
                    if end.path.ancestors().any(|above| diverted.get(above).is_some_and(|it| it.was_removed)) =>
                {
                    Ok(())
                }
                Method::Home(_) => home::copy_file(end, &judge.policy),
            };
            if let Err(cause) = copied {
                log::debug!("shadow: {} could not be copied: {cause}", end.path.display());
            }
        }
        Ok(())
    }

    /// Records a call that has been diverted, for the list of changes.
    pub fn note(&self, judge: &Judge, ends: &[End], test: Option<&Arc<str>>) -> io::Result<()> {
        let mut diverted = self.diverted.lock().unwrap();
        for end in ends.iter().filter(|end| end.why_not.is_none()) {
            let Some(write) = end.write else { continue };
            // A test may put an allowed folder back from a backup in a live place, and what it puts back must be kept.
            if ends.len() > 1 && !write.removes() && judge.allows_anyone(write, &end.path)? {
                diverted.remove(&end.path);
                continue;
            }
            let entry = diverted.entry(end.path.clone()).or_default();
            entry.tests.extend(test.cloned());
            entry.was_moved |= matches!(write, Write::MoveFrom | Write::MoveTo { .. });
            entry.was_removed |= write.removes() && end.kind.is_some();
        }
        Ok(())
    }

    /// The path by which any thread gets to the copy of a real file.
    fn copy_of(&self, real: &Path) -> PathBuf {
        self.copies.place_of(real).unwrap_or_else(|| namespaces::as_the_run_sees(real))
    }

    /// Throws the copy away. What can't be removed now stays in the run's directory.
    pub fn remove(&self) {
        if let Method::Overlay(overlay) = &self.method {
            overlay.detach();
        }
        let _ = workspace::remove(&self.directory);
    }
}

impl Drop for Shadow {
    fn drop(&mut self) {
        self.remove();
    }
}
