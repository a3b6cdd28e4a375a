//! Makes, finds and removes the files of twins. `testfence_policy::darwin` has their layout.

#[cfg(test)]
mod tests;

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use object::Endianness;
use object::macho::MachHeader64;
use object::read::macho::{LoadCommandVariant, MachHeader};
use testfence_policy::buffer::PathBuffer;
use testfence_policy::darwin::{
    Cpu, FileVersion, Image, Slice, TWIN_LINK, TWIN_PREFIX, TWIN_ROOT, original_of, twin_directory,
};

use crate::text;

/// Others may pass through a twin's folders, as a test that has changed its user must, but not list them.
const FOLDER_MODE: u32 = 0o711;

/// A program that needs a twin.
pub struct Original<'a> {
    file: &'a File,
    path: &'a Path,
    entry: Metadata,
    slice: Slice,
    is_system: bool,
}

impl<'a> Original<'a> {
    /// `path` is the real path of `file`.
    pub fn new(file: &'a File, path: &'a Path, image: Image) -> io::Result<Self> {
        let (Image::System(slice) | Image::Hardened(slice)) = image else {
            return Err(io::Error::other("it needs no twin, or can't have one"));
        };
        Ok(Self { file, path, entry: file.metadata()?, slice, is_system: matches!(image, Image::System(_)) })
    }

    pub fn twin_directory(&self, base: &Path) -> PathBuf {
        directory_for(base, &self.entry, if self.is_system { Path::new("") } else { self.path })
    }

    /// The twin appears whole or not at all. `sign` must give the copy an ad hoc signature.
    pub fn make_twin(&self, base: &Path, cpu: Cpu, sign: &dyn Fn(&Path) -> io::Result<()>) -> io::Result<()> {
        let (Some(name), Some(folder), Ok(from_root)) =
            (self.path.file_name(), self.path.parent(), self.path.strip_prefix("/"))
        else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let directory = self.twin_directory(base);
        let twin = directory.join(TWIN_ROOT).join(from_root);
        if PathBuffer::new().push(text::bytes(&twin)).is_none() {
            return Err(io::Error::other("its path is too long for the shim"));
        }
        remove_outdated(base);

        let draft = tempfile::Builder::new().prefix(&format!(".{}-", crate::os::own_pid())).tempdir_in(base)?;
        // Here it is alone. Among links to its neighbours, codesign could take it for part of a bundle, and sign those too.
        let (copy, bytes) = (draft.path().join("unsigned").join(name), self.bytes()?);
        fs::create_dir(draft.path().join("unsigned"))?;
        fs::write(&copy, &bytes)?;
        fs::set_permissions(&copy, Permissions::from_mode(0o700 | self.entry.mode() & 0o055))?;
        sign(&copy)?;
        let signed = File::open(&copy)?;
        if Image::read(cpu, &|offset, buffer| signed.read_at(buffer, offset).unwrap_or(0)) != Image::Open {
            return Err(io::Error::other("its new signature keeps the shim out too"));
        }

        let root = draft.path().join(TWIN_ROOT);
        let placed = root.join(from_root);
        fs::create_dir_all(placed.parent().unwrap_or(&root))?;
        for folder in placed.ancestors().skip(1).take_while(|folder| folder.starts_with(draft.path())) {
            fs::set_permissions(folder, Permissions::from_mode(FOLDER_MODE))?;
        }
        fs::rename(&copy, &placed)?;
        fs::remove_dir_all(draft.path().join("unsigned"))?;
        if !self.is_system {
            // One level up are `lib` and `share`, which a program may look for whatever its load commands say.
            let levels = levels_climbed(&bytes).max(1);
            for (real, mirrored) in folder.ancestors().zip(placed.ancestors().skip(1)).take(levels + 1) {
                link_entries(real, mirrored)?;
            }
        }
        symlink(twin, draft.path().join(TWIN_LINK))?;
        // A cleaner of old temp files may have left a part of an earlier one.
        if find(&directory).is_none() {
            let _ = fs::remove_dir_all(&directory);
        }
        fs::rename(draft.path(), directory)
    }

    /// It reads the file that was judged, even if an upgrade has put another at its path since.
    fn bytes(&self) -> io::Result<Vec<u8>> {
        let rest = self.entry.size().saturating_sub(self.slice.offset);
        let mut bytes = vec![0; self.slice.len.unwrap_or(rest).min(rest) as usize];
        self.file.read_exact_at(&mut bytes, self.slice.offset)?;
        self.slice.relabel(&mut bytes);
        Ok(bytes)
    }
}

fn directory_for(base: &Path, entry: &Metadata, place: &Path) -> PathBuf {
    let version = FileVersion { inode: entry.ino(), size: entry.size(), modified: (entry.mtime(), entry.mtime_nsec()) };
    base.join(text::path(&twin_directory(version, text::bytes(place))))
}

/// The twin in this directory.
pub fn find(directory: &Path) -> Option<PathBuf> {
    fs::read_link(directory.join(TWIN_LINK)).ok().filter(|twin| twin.is_file())
}

/// Removes the twins whose originals have been upgraded or removed, since each can take tens of megabytes.
fn remove_outdated(base: &Path) {
    let entries = fs::read_dir(base).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| text::bytes(&entry.file_name()).starts_with(TWIN_PREFIX.as_bytes())) {
        let directory = entry.path();
        let Ok(twin) = fs::read_link(directory.join(TWIN_LINK)) else { continue };
        let Some(original) = original_of(text::bytes(&twin)).map(text::path) else { continue };
        let is_outdated = match original.metadata() {
            Ok(now) => [original, Path::new("")].iter().all(|place| directory_for(base, &now, place) != directory),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
        if is_outdated {
            let _ = fs::remove_dir_all(directory);
        }
    }
}

/// How far above its own folder a program looks for libraries, as by `@executable_path/../../lib`.
fn levels_climbed(program: &[u8]) -> usize {
    let read = || {
        let header = MachHeader64::<Endianness>::parse(program, 0)?;
        let endian = header.endian()?;
        let (mut commands, mut most) = (header.load_commands(endian, program, 0)?, 0);
        while let Some(command) = commands.next()? {
            let path = match command.variant()? {
                LoadCommandVariant::Dylib(library) => command.string(endian, library.dylib.name)?,
                LoadCommandVariant::Rpath(search) => command.string(endian, search.path)?,
                _ => continue,
            };
            most = most.max(path.split(|&byte| byte == b'/').filter(|name| *name == b"..").count());
        }
        object::Result::Ok(most)
    };
    read().unwrap_or(0)
}

/// Gives a folder of the twin's a link to each entry of the real one, so that dyld finds the program's libraries.
fn link_entries(real: &Path, mirrored: &Path) -> io::Result<()> {
    let entries = match fs::read_dir(real) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let name = entry?.file_name();
        match symlink(real.join(&name), mirrored.join(&name)) {
            // That is the twin, or a folder on the way to it.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            linked => linked?,
        }
    }
    Ok(())
}

/// Whether others check who has signed this program, so that they would turn a copy away: the rest of its application,
/// or the keeper of the secrets that it fetches.
pub fn is_known_by_its_signature(program: &Path) -> bool {
    const FETCH_SECRETS: [&str; 2] = ["op", "aws-vault"];
    let name = program.file_name().map(text::of).unwrap_or_default();
    text::of(program).contains(".app/Contents/") || FETCH_SECRETS.contains(&&*name) || name.contains("-credential-")
}

/// Whether a value of `com.apple.quarantine` says that the user has let the file run. It starts with flags, in hex.
pub fn is_approved(quarantine: &[u8]) -> bool {
    const USER_APPROVED: u32 = 0x40;
    let flags = text::of_bytes(quarantine).split(';').next().and_then(|flags| u32::from_str_radix(flags, 16).ok());
    flags.is_some_and(|flags| flags & USER_APPROVED != 0)
}
