//! Which programs the shim can enter, and how to start the command so that it does.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::Access;
use testfence_policy::darwin::{Cpu, Image, Obstacle, Passage, SHEBANG_LEN, Shebang, other_libraries};

use super::twins::{self, Twins};
use super::{PRELOAD_VARIABLE, RUN};
use crate::os::{IfPresent, set_variable};
use crate::text;

/// How a library gets into a program.
pub enum Way {
    Direct,
    Twin(PathBuf),
    /// The library stays out, for this reason.
    None(&'static str),
}

/// The words of a script's `#!` line, and the file that the kernel would load for this path.
fn loaded_for(path: &Path) -> (Vec<OsString>, PathBuf) {
    let mut head = [0; SHEBANG_LEN];
    let _ = File::open(path).and_then(|file| file.read_at(&mut head, 0));
    let words = Shebang::parse(&mut head).into_iter().flat_map(|line| line.words());
    let words: Vec<OsString> = words.map(|word| text::path(word).into()).collect();
    let program = words.first().map_or(path, Path::new);
    let program = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    (words, program)
}

/// `twins_for` gives `None` where a program of that kind is not to run as a twin.
fn way_into<'a>(program: &Path, twins_for: &dyn Fn(Image) -> Option<Twins<'a>>) -> Way {
    let Ok(found) = program.metadata() else { return Way::Direct };
    let Ok(file) = File::open(program) else { return Way::None("it can't be read, so the shim is left out") };
    let by_twin = |image| match twins_for(image) {
        Some(twins) => twins.of(program, &file, image).map_or_else(Way::None, Way::Twin),
        None => Way::None(twins::PROTECTED),
    };
    match Image::read(Cpu::OWN, &|offset, buffer| file.read_at(buffer, offset).unwrap_or(0)) {
        Image::Other => Way::Direct,
        _ if found.mode() & u32::from(libc::S_ISUID | libc::S_ISGID) != 0 => {
            Way::None("it is setuid or setgid, so the loader leaves the shim out")
        }
        Image::Open => Way::Direct,
        image @ (Image::System(_) | Image::Hardened(_)) => by_twin(image),
        Image::Closed(Obstacle::Restricted) => {
            Way::None("it is built to keep the shim out of it, and so out of all that it starts")
        }
        Image::Closed(Obstacle::Entitled) => Way::None(
            "its signature keeps the shim out of it and of all that it starts, and a copy would lose its entitlements",
        ),
        Image::Closed(Obstacle::Architecture) => {
            Way::None("it is for another architecture, so the shim can't enter it or what it starts")
        }
    }
}

fn twins_of_run() -> Option<Twins<'static>> {
    let run = RUN.get()?;
    Some(Twins { base: run.directory.parent()?, shim: &run.shim })
}

/// The program that a script's `#!` line names.
pub fn interpreter_of(path: &Path) -> io::Result<Option<PathBuf>> {
    let Some(file) = File::open(path).if_present()? else { return Ok(None) };
    let mut head = [0; SHEBANG_LEN];
    file.read_at(&mut head, 0)?;
    Ok(Shebang::parse(&mut head).map(|line| text::path(line.interpreter()).to_owned()))
}

/// Why the shim will not see the calls of a program that is no script, if that is so. If the program
/// needs a twin, that is ready for the shim by the time that this returns.
pub fn beyond_the_shim(path: &Path) -> io::Result<Option<&'static str>> {
    Ok(match way_into(path, &|_| twins_of_run()) {
        Way::None(why) => Some(why),
        Way::Direct | Way::Twin(_) => None,
    })
}

/// Does for the first program what the shim does for each later one. `path` is the file that the
/// command names. The command must have only its words and its variables set.
pub fn fit_to_shim(mut command: Command, path: Option<&Path>) -> Command {
    let Some(path) = path.filter(|path| path.is_file() && rustix::fs::access(*path, Access::EXEC_OK).is_ok()) else {
        return command;
    };
    let (line, program) = loaded_for(path);
    match way_into(&program, &|_| twins_of_run()) {
        Way::Direct => command,
        Way::Twin(twin) => by_twin(&command, command.get_program(), path, &line, &twin),
        Way::None(_) => {
            let inserted = command.get_envs().find(|(name, _)| *name == PRELOAD_VARIABLE).and_then(|(_, list)| list);
            let others = other_libraries(text::bytes(inserted.unwrap_or_default())).collect::<Vec<_>>().join(&b':');
            let others = (!others.is_empty()).then(|| text::path(&others).as_os_str());
            set_variable(&mut command, PRELOAD_VARIABLE, others);
            command
        }
    }
}

/// Does for a command below `auto` what the detector does where a twin is there already. `path` is the file to run, and
/// `words` are all of the command's. If there is no way in, the command is the original's, and has to lose the detector.
pub fn fit_to_detector(path: &Path, words: &[OsString], twins: Twins) -> (Command, Way) {
    let mut command =
        Command::new(if text::bytes(path).contains(&b'/') { path.to_owned() } else { Path::new(".").join(path) });
    command.arg0(&words[0]).args(&words[1..]);
    let (line, program) = loaded_for(path);
    let named = line.first().map_or(path, Path::new);
    let passage = |image| Passage::of(image, false, text::bytes(named), words.iter().map(text::bytes));
    let way = way_into(&program, &|image| (passage(image) == Passage::ByTwin).then_some(twins));
    if let Way::Twin(twin) = &way {
        command = by_twin(&command, &words[0], path, &line, twin);
    }
    (command, way)
}

/// The same command for a twin. `line` has the words of the `#!` line, if `path` is a script.
fn by_twin(command: &Command, first_word: &OsStr, path: &Path, line: &[OsString], twin: &Path) -> Command {
    let mut fitted = Command::new(twin);
    match line.split_first() {
        Some((interpreter, options)) => fitted.arg0(interpreter).args(options).arg(path),
        None => fitted.arg0(first_word),
    };
    fitted.args(command.get_args());
    for (name, value) in command.get_envs() {
        set_variable(&mut fitted, name, value);
    }
    fitted
}
