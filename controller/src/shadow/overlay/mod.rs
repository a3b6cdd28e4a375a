//! The real files under a copy-on-write layer, with the allowed places bound back on top.

mod on_demand;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::{FileType, Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::tree;
use crate::config::project::XDG_DIRECTORIES;
use crate::judge::Copies;
use crate::os::{self, IfPresent, mounts, namespaces};
use crate::rules::{Policy, Role};
use crate::text;

/// The size of the layer where it has to be in memory, because the run's directory is itself on an overlay.
const TMPFS_BYTES: u64 = 1 << 30;

/// Paths are `OsString`s, because this comes from a child process, and serde takes no `PathBuf` that is not UTF-8.
#[derive(Default, Serialize, Deserialize)]
pub struct Overlay {
    directory: OsString,
    pub layers: Vec<Layer>,
    is_in_memory: bool,
    /// The real files that are bound into a skeleton, until a write has them copied.
    bound_files: Mutex<Vec<OsString>>,
    /// The allowed places that are bound back on top of a layer.
    bound_places: Mutex<Vec<OsString>>,
}

/// The mount over one real directory.
#[derive(Serialize, Deserialize)]
pub struct Layer {
    pub place: OsString,
    /// The directory that takes the changes.
    pub upper: OsString,
    /// Whether `upper` is mounted as it is, and has a stand-in for each real entry.
    pub is_skeleton: bool,
    mount: u64,
    device: u64,
}

/// Whether each place is to be covered, or must stay real. A directory comes before all that is in it.
fn plan(policy: &Policy) -> BTreeMap<PathBuf, bool> {
    let (rules, mut places) = (policy.write(), BTreeMap::new());
    for (rule, place, _) in rules.listed.iter().filter(|(.., glob)| glob.is_none()) {
        // The runtime directory holds sockets and mounts, which mean nothing as copies.
        let can_be_copied = rule.role != Role::Socket && rule.text != "$XDG_RUNTIME_DIR";
        places.insert(place.clone(), can_be_copied && rules.find(place).is_some_and(|rule| rule.is_live()));
    }
    // `~/.config` may be a symlink to another disk.
    for (home, (_, usual)) in
        policy.settings().project.real_homes.iter().flat_map(|home| XDG_DIRECTORIES.map(|xdg| (home, xdg)))
    {
        if let Ok(place) = home.join(usual).canonicalize()
            && rules.find(&place).is_none()
        {
            places.insert(place, true);
        }
    }
    places.extend(policy.excepted_places().iter().map(|place| (place.clone(), false)));
    places
}

impl Overlay {
    /// Moves this process into namespaces that have the overlay. `directory` is where the layers go.
    pub fn mount(policy: &Policy, directory: &Path) -> io::Result<(Self, Copies)> {
        let overlay = namespaces::enter(|| {
            let mut overlay = Self { directory: directory.into(), ..Self::default() };
            overlay.mount_all(policy).map(|()| overlay)
        })?;
        let copies =
            Copies::of_overlays(overlay.layers.iter().filter(|layer| !layer.is_skeleton).map(|layer| layer.device));
        overlay.layers.iter().for_each(|layer| copies.add_mount(layer.mount));
        Ok((overlay, copies))
    }

    fn mount_all(&mut self, policy: &Policy) -> io::Result<()> {
        // Each place is opened first, because a mount above it hides the real one.
        let mut places = Vec::<(PathBuf, OwnedFd, bool)>::new();
        let mut plan = plan(policy);
        // The run's socket and table are here, and those of nested runs beside them.
        plan.extend(Path::new(&self.directory).ancestors().nth(2).map(|all_runs| (all_runs.to_owned(), false)));
        for (place, is_live) in plan {
            if !is_live && !places.iter().any(|(above, ..)| place.starts_with(above)) {
                continue;
            }
            let Some(real) = rustix::fs::open(&place, os::LOCATE | OFlags::NOFOLLOW, Mode::empty()).if_present()?
            else {
                continue;
            };
            // An allowed file is left on the layer, and kept at the end: as a mount point, it could not be replaced.
            match FileType::from_raw_mode(rustix::fs::fstat(&real)?.st_mode) {
                FileType::Directory if place.parent().is_some() => places.push((place, real, is_live)),
                // Under an overlay, a socket or a named pipe no longer leads to the process at its other end.
                FileType::Socket | FileType::Fifo => places.push((place, real, false)),
                _ => {}
            }
        }
        let points = BTreeSet::from_iter(mounts::points()?);
        let home = policy.settings().project.real_homes.first();
        for (place, real, is_live) in &places {
            // Another program may have removed it meanwhile.
            let Some(mount) = mounts::id(place).if_present()? else { continue };
            let real = mounts::path_through(real);
            let is_covered = self.layers.iter().any(|layer| layer.mount == mount);
            let mounted = match (is_live, is_covered) {
                // Writes to a place that can't be covered are refused. Without the home, the throwaway one is better.
                (true, false) if Some(place) != home => self.cover(&real, place, &points).or(Ok(())),
                (true, false) => self.cover(&real, place, &points),
                (false, true) => {
                    self.bound_places.get_mut().unwrap().push(place.into());
                    mounts::bind(&real, place).or_else(|cause| if place.exists() { Err(cause) } else { Ok(()) })
                }
                _ => Ok(()),
            };
            mounted
                .map_err(|cause| io::Error::other(format!("nothing can be mounted on {}: {cause}", text::of(place))))?;
        }
        Ok(())
    }

    /// `real` leads to the real directory at `place`, and `points` are the machine's mount points.
    fn cover(&mut self, real: &Path, place: &Path, points: &BTreeSet<PathBuf>) -> io::Result<()> {
        if points.iter().any(|point| point != place && point.starts_with(place)) {
            return self.cover_with_skeleton(real, place, points);
        }
        // The real path may have a comma in it, which the options of a mount can't hold.
        let lower: OwnedFd = rustix::fs::open(real, os::LOCATE, Mode::empty())?;
        loop {
            let upper = self.new_upper(real)?;
            let work = upper.with_file_name("work");
            fs::create_dir(&work)?;
            match mounts::overlay(&mounts::path_through(&lower), &upper, &work, place) {
                Ok(()) => return self.add_layer(place, upper, false),
                Err(cause) if self.is_in_memory => return Err(cause),
                Err(_) => {
                    fs::create_dir(self.memory())?;
                    mounts::tmpfs(&self.memory(), TMPFS_BYTES)?;
                    self.is_in_memory = true;
                }
            }
        }
    }

    /// An overlay would hide the mounts below a directory, and the kernel refuses that to an ordinary user. So such a
    /// directory is replaced by a new one with the same entries, and each of those is covered by itself.
    fn cover_with_skeleton(&mut self, real: &Path, place: &Path, points: &BTreeSet<PathBuf>) -> io::Result<()> {
        let skeleton = self.new_upper(real)?;
        let mut children = Vec::new();
        for entry in real.read_dir()? {
            let entry = entry?;
            let (name, kind) = (entry.file_name(), entry.file_type()?);
            if kind.is_symlink() {
                tree::copy_file(&entry.path(), &skeleton.join(name))?;
                continue;
            }
            let stand_in = skeleton.join(&name);
            if kind.is_dir() { fs::create_dir(stand_in) } else { File::create_new(stand_in).map(drop) }?;
            children.push((rustix::fs::open(entry.path(), os::LOCATE, Mode::empty())?, place.join(name), kind));
        }
        mounts::bind(&skeleton, place)?;
        let earlier_layers = self.layers.len();
        let filled = self.add_layer(place, skeleton, true).and_then(|()| {
            for (real, place, kind) in children {
                let (real, is_mounted) = (mounts::path_through(&real), points.contains(&place));
                if kind.is_dir() && !is_mounted && self.cover(&real, &place, points).is_ok() {
                    continue;
                }
                mounts::bind(&real, &place)?;
                if kind.is_file() {
                    self.bound_files.get_mut().unwrap().push(place.into());
                }
            }
            Ok(())
        });
        // Half a skeleton would hide real files.
        filled.or_else(|cause| {
            self.layers.truncate(earlier_layers);
            mounts::detach(place).and(Err(cause))
        })
    }

    fn memory(&self) -> PathBuf {
        Path::new(&self.directory).join("memory")
    }

    /// Makes an empty directory that nobody else can get to.
    fn new_directory(&self) -> io::Result<PathBuf> {
        let parent = if self.is_in_memory { self.memory() } else { self.directory.clone().into() };
        let directory = parent.join(format!("{:x}", os::random()));
        crate::state::install::make_directory(&directory, 0o700).map(|()| directory)
    }

    /// The top of a layer shows its upper directory's owner, mode and times, so those are taken from the real one.
    fn new_upper(&self, real: &Path) -> io::Result<PathBuf> {
        let upper = self.new_directory()?.join("upper");
        fs::create_dir(&upper)?;
        tree::copy_attributes(&real.metadata()?, &upper).map(|()| upper)
    }

    fn add_layer(&mut self, place: &Path, upper: PathBuf, is_skeleton: bool) -> io::Result<()> {
        let (mount, device) = (mounts::id(place)?, place.metadata()?.dev());
        self.layers.push(Layer { place: place.into(), upper: upper.into(), is_skeleton, mount, device });
        Ok(())
    }

    /// A directory can't be removed while something is mounted on it, or on an entry of a skeleton that is in it.
    pub fn detach(&self) {
        let skeletons = self.layers.iter().filter(|layer| layer.is_skeleton);
        let memory = self.is_in_memory.then(|| self.memory());
        for place in skeletons.map(|layer| PathBuf::from(&layer.place)).chain(memory) {
            let _ = mounts::detach(&namespaces::as_the_run_sees(&place));
        }
    }
}
