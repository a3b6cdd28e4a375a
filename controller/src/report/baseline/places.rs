//! Spells a leak's target so that it is the same on another machine.

use std::cell::OnceCell;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use crate::config::project::{Project, XDG_DIRECTORIES};
use crate::model::{Kind, RuleSubject, Target};
use crate::text;

#[derive(Default)]
pub struct Places {
    project: Option<Project>,
    /// Directories and their spellings. The deepest wins, and then the last.
    named: OnceCell<Vec<(PathBuf, String)>>,
}

fn real(path: PathBuf) -> PathBuf {
    path.canonicalize().unwrap_or(path)
}

fn by_variable(project: &Project, name: &str) -> Option<PathBuf> {
    project.environment.absolute_path(name).map(real)
}

fn named(project: &Project) -> Vec<(PathBuf, String)> {
    let mut named = Vec::new();
    let mut add = |directory: Option<PathBuf>, spelling: &str| {
        named.extend(directory.filter(|path| path.parent().is_some()).map(|path| (path, spelling.to_owned())));
    };
    add(project.root.parent().map(Into::into), "..");
    add(Some(real("/tmp".into())), "$TMPDIR");
    add(by_variable(project, "TMPDIR"), "$TMPDIR");
    add(by_variable(project, "XDG_RUNTIME_DIR"), "$XDG_RUNTIME_DIR");
    add(Some(project.root.clone()), "");
    project.git_directories.iter().for_each(|directory| add(Some(directory.clone()), ".git"));
    project.real_homes.iter().for_each(|home| add(Some(home.clone()), "~"));
    // Wherever its variable has moved it, such a directory goes by its usual place.
    for (variable, usual) in XDG_DIRECTORIES {
        add(project.real_homes.first().map(|home| real(home.join(usual))), &format!("~/{usual}"));
        add(by_variable(project, variable), &format!("~/{usual}"));
    }
    named
}

impl Places {
    pub fn new(project: &Project) -> Self {
        Self { project: Some(project.clone()), named: OnceCell::new() }
    }

    /// `None` if the target's own spelling will do.
    pub fn portable(&self, kind: Kind, target: &Target, rule: &RuleSubject) -> Option<String> {
        match (kind, target, rule) {
            // The rule has the name that made the program live, where its file may be `/usr/bin/snap`.
            (Kind::Exec, _, RuleSubject::Program(name)) => Some(name.clone()),
            (Kind::Exec, Target::Path(path), _) => path.file_name().map(text::of),
            (_, Target::Path(path), _) => self.path(path, rule),
            (_, Target::Address(address), _) => by_host_name(*address, rule),
            _ => None,
        }
    }

    fn path(&self, path: &Path, rule: &RuleSubject) -> Option<String> {
        let named = self.named.get_or_init(|| self.project.as_ref().map(named).unwrap_or_default());
        let around = named.iter().filter(|(directory, _)| path.starts_with(directory));
        let nearest = around.max_by_key(|(directory, _)| directory.as_os_str().len()).cloned();
        // Outside the home and the project, a variable such as KUBECONFIG says more than the place does.
        let steered = || {
            let RuleSubject::Variable(name) = rule else { return None };
            Some((
                by_variable(self.project.as_ref()?, name).filter(|directory| path.starts_with(directory))?,
                format!("${name}"),
            ))
        };
        let is_vague = nearest.as_ref().is_none_or(|(_, spelling)| spelling == "$TMPDIR" || spelling == "..");
        let (directory, spelling) = is_vague.then(steered).flatten().or(nearest)?;
        let rest = text::of(path.strip_prefix(directory).ok()?);
        Some(match (&*spelling, &*rest) {
            ("", "") => ".".to_owned(),
            ("", _) if rest.starts_with(['~', '$']) => format!("./{rest}"),
            ("", _) => rest,
            (_, "") => spelling,
            _ => format!("{spelling}/{rest}"),
        })
    }
}

/// A host's name leads to other addresses on another machine, so the name is what is kept.
fn by_host_name(address: SocketAddr, rule: &RuleSubject) -> Option<String> {
    let host = match rule {
        RuleSubject::Host(host) => host,
        _ if address.port() == 53 => "nameserver",
        _ if address.ip().is_loopback() || address.ip().is_unspecified() => "localhost",
        _ => return None,
    };
    Some(format!("{host}:{}", address.port()))
}
