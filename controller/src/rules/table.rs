//! Encodes the policy as the table that each process reads. The table may say "ask" too often, but it must never say
//! "plain" where the judge would find a leak.

use std::collections::{BTreeMap, VecDeque};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::time::SystemTime;

use testfence_policy::patch::Patch;
use testfence_policy::table::{Area, HEADER_LEN, MAGIC, NODE_LEN, STATUS_LEN, feature, mark};

use super::builtin::BUILT_IN;
use super::data::UnmarkedRoot;
use super::paths::Node;
use super::{Policy, Role};
use crate::config::SecondSet;
use crate::model::ShadowMethod;
use crate::os::{self, Endpoint};
use crate::text;

/// These are written to so often that they must not cost a round trip to the controller.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/tty", "/dev/urandom", "/dev/ptmx"];

/// What the table carries beside the rules.
pub struct Extras<'a> {
    /// The kernel lane's key, if that lane is on.
    pub pass_key: Option<u32>,
    pub patches: &'a [Patch<'a>],
    pub runners: &'a [&'a str],
    /// A file that was made at this time or later is newer than the run.
    pub beginning: SystemTime,
    /// How the run's private copy is made, if it has one.
    pub shadow: Option<ShadowMethod>,
}

#[derive(Default)]
struct Tree {
    marks: u8,
    has_own_rule: bool,
    children: BTreeMap<Vec<u8>, Tree>,
}

/// Returns the contents of the table's file, including its status words.
pub fn encode(policy: &Policy, extras: &Extras) -> Vec<u8> {
    let live_addresses = || policy.endpoints().with_addresses().filter(|(_, rule)| rule.is_live());
    let listening = policy.listeners().iter().filter_map(|listener| match listener.endpoint {
        Endpoint::Tcp(address) => Some(address.port()),
        _ => None,
    });
    let name_servers = policy.settings().offline.then_some(super::endpoints::DNS_PORT);
    let ports = live_addresses().filter_map(|(address, _)| address.port).chain(listening).chain(name_servers);
    let has_second_set = policy.settings().second_set != SecondSet::Off;
    // A connect to another machine is always asked about, but a send that connects is not.
    let ports = ports.chain(BUILT_IN.remote.mail_ports.iter().copied().filter(|_| has_second_set));
    let publishers = BUILT_IN.remote.publishers.iter().filter(|publisher| has_second_set && publisher.hides_options);
    let programs = policy.programs().live_names().chain(policy.desktop().live_names()).map(text::bytes);
    let programs = programs.chain(publishers.map(|publisher| publisher.program().as_bytes()));
    let beginning = extras.beginning.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;

    let mut areas: [Tree; Area::COUNT] = Default::default();
    areas[Area::Write as usize] = Tree::of_paths(&policy.write().root, true, None);
    areas[Area::Read as usize] = Tree::of_paths(&policy.read().root, false, None);
    areas[Area::Programs as usize] = Tree::of_names(programs);
    areas[Area::Beginning as usize] = Tree::of_names([beginning.to_ne_bytes()].into_iter());
    mark_data(policy, extras, &mut areas[Area::Write as usize]);
    if extras.shadow == Some(ShadowMethod::Overlay) {
        // An allowed folder may be a mount point, which the controller has to take away before a call can.
        for (_, place, _) in policy.write().listed.iter().filter(|(rule, _, glob)| !rule.is_live() && glob.is_none()) {
            areas[Area::Write as usize].get_or_insert(place).marks |= mark::HOLDS_LIVE;
        }
    }
    areas[Area::Ports as usize] = Tree::of_names(ports.map(u16::to_be_bytes));
    areas[Area::Patches as usize] = Tree::of_names(extras.patches.iter().flat_map(postcard::to_stdvec));
    areas[Area::Runners as usize] = Tree::of_names(extras.runners.iter().copied());
    areas[Area::Variables as usize] = Tree::of_names(policy.settings().env.prefixes());
    for device in DEVICES.map(Path::new) {
        if device.symlink_metadata().is_ok_and(|file| file.file_type().is_char_device()) {
            areas[Area::Write as usize].get_or_insert(device).marks = mark::DEVICE;
        }
    }

    let may_allow_hosts = policy.settings().exceptions.iter().any(|exception| !exception.connect.is_empty());
    let features = [
        (feature::KERNEL_LANE, extras.pass_key.is_some()),
        (feature::READ_ROOTS, policy.read().has_live()),
        (feature::ASK_EVERY_EXEC, policy.programs().needs_more_than_names()),
        (feature::ASK_EVERY_PORT, live_addresses().any(|(address, _)| address.port.is_none())),
        (feature::OFFLINE, policy.settings().offline),
        (feature::NAMED_HOSTS, policy.endpoints().by_name().next().is_some() || may_allow_hosts),
        (feature::WATCHED_VARIABLES, !policy.settings().env.is_empty()),
        (feature::ISOLATED, policy.settings().run.isolate || extras.shadow == Some(ShadowMethod::Home)),
        (feature::OVERLAY, extras.shadow == Some(ShadowMethod::Overlay)),
    ];
    let features = features.iter().filter(|(_, on)| *on).fold(0, |all, (bit, _)| all | bit);
    serialize([MAGIC, features, extras.pass_key.unwrap_or(0), 0], &areas)
}

/// Marks the allowed places in which `judge/data/` may still find a leak.
fn mark_data(policy: &Policy, extras: &Extras, writes: &mut Tree) {
    let (settings, data) = (policy.settings(), policy.data());
    let root = &settings.project.root;
    if settings.second_set != SecondSet::Off && settings.project.exists() {
        let more = match data.unmarked_root {
            None => 0,
            Some(UnmarkedRoot::Home) => mark::ASK_GIT | mark::ASK_OLD,
            Some(_) => mark::ASK_GIT,
        };
        writes.mark_place(root, mark::ASK_DATA | more);
    }
    if settings.protect_data {
        let places = policy.write().listed.iter().filter(|(rule, ..)| matches!(rule.role, Role::Project | Role::Temp));
        places.for_each(|(_, place, _)| writes.mark_place(place, mark::ASK_DATA | mark::ASK_OLD));
        // The copy of an old file is new, and only the judge knows what it stands for.
        if extras.shadow == Some(ShadowMethod::Overlay) && settings.project.exists() {
            writes.mark_place(root, mark::ASK);
        }
    }
    for place in data.other_worktrees.iter().chain(&data.environments) {
        writes.mark_place(place, mark::ASK);
    }
}

/// Writes the trees breadth first, so that each node's children are adjacent. The names follow the last node.
fn serialize(header: [u32; HEADER_LEN / 4], areas: &[Tree]) -> Vec<u8> {
    let count: usize = areas.iter().map(Tree::size).sum();
    let mut queue: VecDeque<(&[u8], &Tree)> = areas.iter().map(|tree| (&[][..], tree)).collect();
    let mut words = header.to_vec();
    let mut names = Vec::new();
    let mut first_child = areas.len();
    while let Some((name, tree)) = queue.pop_front() {
        let offset = HEADER_LEN + count * NODE_LEN + names.len();
        let len_and_marks = name.len() << 8 | usize::from(tree.marks);
        words.extend([offset, len_and_marks, first_child, tree.children.len()].map(|word| word as u32));
        names.extend_from_slice(name);
        first_child += tree.children.len();
        queue.extend(tree.children.iter().map(|(name, child)| (&name[..], child)));
    }
    [0; STATUS_LEN].into_iter().chain(words.into_iter().flat_map(u32::to_ne_bytes)).chain(names).collect()
}

impl Tree {
    fn of_names(names: impl Iterator<Item = impl AsRef<[u8]>>) -> Self {
        Self { children: names.map(|name| (name.as_ref().to_vec(), Self::default())).collect(), ..Self::default() }
    }

    /// `live` is the verdict of the parent. `reach` is how many components further down a live glob
    /// from above could still match.
    fn of_paths(node: &Node, live: bool, mut reach: Option<usize>) -> Self {
        let mut marks = if node.is_link { mark::LINK } else { 0 };
        let mut ask = node.rule.as_ref().map_or(live, |rule| rule.is_live()) || reach.is_some();
        let mut dotfiles = false;
        for glob in node.globs.iter().filter(|glob| glob.rule.is_live()) {
            if glob.rule.role == Role::Dotfiles {
                dotfiles = true;
                marks |= mark::ASK_DOTFILES;
            } else {
                ask = true;
                reach = reach.max(Some(glob.reach().unwrap_or(usize::MAX)));
            }
        }
        let below = reach.and_then(|reach| reach.checked_sub(1));
        let children: BTreeMap<_, _> = node
            .children
            .iter()
            .map(|(name, child)| {
                let name = text::bytes(name).to_vec();
                let live = ask || dotfiles && name.starts_with(b".");
                (name, Self::of_paths(child, live, below))
            })
            .collect();
        if ask {
            marks |= mark::ASK;
        }
        if dotfiles || children.values().any(|child| child.marks & (mark::ASK | mark::HOLDS_LIVE) != 0) {
            marks |= mark::HOLDS_LIVE;
        }
        Self { marks, has_own_rule: node.rule.is_some(), children }
    }

    /// Adds marks to a path and all below it, short of where another rule takes over. Moving a folder above it would take
    /// it along.
    fn mark_place(&mut self, path: &Path, marks: u8) {
        path.ancestors().skip(1).for_each(|above| self.get_or_insert(above).marks |= mark::HOLDS_LIVE);
        let mut pending = vec![self.get_or_insert(path)];
        while let Some(tree) = pending.pop() {
            tree.marks |= marks;
            pending.extend(tree.children.values_mut().filter(|child| !child.has_own_rule));
        }
    }

    /// Returns the node for a path, creating it and its parents if they are missing.
    fn get_or_insert(&mut self, path: &Path) -> &mut Self {
        path.iter().skip(1).fold(self, |tree, name| {
            let mut marks = tree.marks & (mark::ASK | mark::ASK_DATA | mark::ASK_GIT | mark::ASK_OLD);
            if tree.marks & mark::ASK_DOTFILES != 0 && text::bytes(name).starts_with(b".") {
                marks |= mark::ASK;
            }
            tree.children
                .entry(text::bytes(&os::folded(name)).to_vec())
                .or_insert_with(|| Self { marks, ..Self::default() })
        })
    }

    fn size(&self) -> usize {
        1 + self.children.values().map(Self::size).sum::<usize>()
    }
}
