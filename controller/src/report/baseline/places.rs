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
    /// Directories and their portable spellings. The deepest match wins, and among equals the last.
    named: OnceCell<Vec<(PathBuf, String)>>,
}

fn canonical(path: PathBuf) -> PathBuf {
    path.canonicalize().unwrap_or(path)
}

fn by_variable(project: &Project, name: &str) -> Option<PathBuf> {
    project.environment.absolute_path(name).map(canonical)
}

fn named(project: &Project) -> Vec<(PathBuf, String)> {
    let mut named = Vec::new();
    let mut add = |directory: Option<PathBuf>, spelling: &str| {
        named.extend(directory.filter(|path| path.parent().is_some()).map(|path| (path, spelling.to_owned())));
    };
    add(project.root.parent().map(Into::into), "..");
    add(Some(canonical("/tmp".into())), "$TMPDIR");
    add(by_variable(project, "TMPDIR"), "$TMPDIR");
    add(by_variable(project, "XDG_RUNTIME_DIR"), "$XDG_RUNTIME_DIR");
    add(Some(project.root.clone()), "");
    for directory in &project.git_directories {
        add(Some(directory.clone()), ".git");
    }
    for home in &project.real_homes {
        add(Some(home.clone()), "~");
    }
    // An XDG directory is spelled as its default place, even if its variable has moved it.
    for (variable, usual) in XDG_DIRECTORIES {
        add(project.real_homes.first().map(|home| canonical(home.join(usual))), &format!("~/{usual}"));
        add(by_variable(project, variable), &format!("~/{usual}"));
    }
    named
}

impl Places {
    pub fn new(project: &Project) -> Self {
        Self { project: Some(project.clone()), named: OnceCell::new() }
    }

    /// The target's portable spelling, or `None` if its own spelling is portable already.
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
        let containing = named.iter().filter(|(directory, _)| path.starts_with(directory));
        let nearest = containing.max_by_key(|(directory, _)| directory.as_os_str().len()).cloned();
        // Outside the home and the project, a variable such as KUBECONFIG says more than the place does.
        let by_rule_variable = || {
            let RuleSubject::Variable(name) = rule else { return None };
            let directory = by_variable(self.project.as_ref()?, name)?;
            path.starts_with(&directory).then(|| (directory, format!("${name}")))
        };
        let is_vague = nearest.as_ref().is_none_or(|(_, spelling)| spelling == "$TMPDIR" || spelling == "..");
        let (directory, spelling) = if is_vague { by_rule_variable().or(nearest)? } else { nearest? };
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

/// The path that a portable spelling stands for here. A wildcard is taken as part of a name.
pub fn on_this_machine(portable: &str, project: &Project) -> PathBuf {
    let inside = |(directory, spelling): (PathBuf, String)| {
        Some((spelling.len(), directory.join(Path::new(portable).strip_prefix(&spelling).ok()?)))
    };
    // Every real home is spelled `~`, but the tests' own is the first.
    let own_home = project.real_homes.first().map(|home| (home.clone(), "~".to_owned()));
    let variable = portable.split('/').next().and_then(|first| first.strip_prefix('$'));
    let by_name = variable.and_then(|name| Some((by_variable(project, name)?, format!("${name}"))));
    let places = named(project).into_iter().chain(own_home).chain(by_name);
    let nearest = places.filter_map(inside).max_by_key(|(length, _)| *length);
    nearest.map_or(portable.into(), |(_, path)| path)
}

/// Spells an address by its host's name, because that name may resolve to other addresses on another machine.
fn by_host_name(address: SocketAddr, rule: &RuleSubject) -> Option<String> {
    let host = match rule {
        RuleSubject::Host(host) => host,
        _ if address.port() == 53 => "nameserver",
        _ if address.ip().is_loopback() || address.ip().is_unspecified() => "localhost",
        _ => return None,
    };
    Some(format!("{host}:{}", address.port()))
}
