//! Rules about addresses and sockets.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::address::{Address, HostFit};
use super::builtin::{BUILT_IN, When, applying};
use super::databases::{DatabaseRule, is_url, without_secrets};
use super::host_name::{Failure, FailureKind};
use super::paths::PathRules;
use super::{Effect, Role, Rule, places, user_rules};
use crate::config::Settings;
use crate::config::pattern::Expanded;
use crate::config::project::Project;
use crate::error::{Error, Result};
use crate::model::Engine;
use crate::text;

pub const DNS_PORT: u16 = 53;
const X11_PORT: u16 = 6000;

#[derive(Clone, Default)]
pub struct EndpointRules {
    pub addresses: Vec<(Address, Rule)>,
    pub sockets: PathRules,
    /// Sockets in Linux's abstract namespace, written `@name`.
    pub abstracts: Vec<(Vec<u8>, Rule)>,
    pub databases: Vec<DatabaseRule>,
}

pub struct AddressMatch<'a> {
    pub rule: Option<&'a Rule>,
    pub doubt: Option<Doubt>,
}

/// A stronger, live rule might cover the address, but its host could not be looked up.
pub struct Doubt {
    pub cause: String,
    /// Whether all that went wrong is that no name server answered.
    pub is_outage: bool,
}

impl Doubt {
    fn about(address: &Address, rule: &Rule) -> Option<Self> {
        let host = address.host_name()?;
        let Failure { cause, kind, .. } = host.failure().filter(|failure| failure.kind != FailureKind::NoSuchHost)?;
        let cause = format!("{}, which {} makes live, could not be looked up: {cause}", host.text, rule.origin);
        Some(Self { cause, is_outage: kind == FailureKind::NoAnswer })
    }
}

/// Whether an entry is a socket's path, where `10.0.0.0/8` and `redis://host` are not.
pub fn is_socket_path(entry: &[u8]) -> bool {
    let entry = String::from_utf8_lossy(entry);
    let before_slash = entry.split_once('/').map(|(before, _)| before);
    let has_directory = before_slash.is_some_and(|before| before.parse::<IpAddr>().is_err() && !before.contains(':'));
    (has_directory || entry.ends_with(".sock")) && !entry.starts_with('@')
}

impl EndpointRules {
    pub fn new(settings: &Settings, conditions: &[When]) -> Result<Self> {
        let mut rules = Self::default();
        let built_in = applying(&BUILT_IN.connect, conditions);
        for rule in built_in.chain(from_environment(settings)) {
            let entry = rule.text.clone();
            if entry.starts_with('/') {
                rules.sockets.add(rule, Path::new(&entry), None)?;
            } else {
                // A variable that holds no address allows none.
                let _ = rules.add(rule, entry.as_bytes());
            }
        }
        rules.add_users(user_rules(&settings.connect, &settings.project)?, &settings.project)?;
        Ok(rules)
    }

    pub(super) fn add_users(&mut self, rules: Vec<(Rule, Expanded)>, project: &Project) -> Result<()> {
        for (rule, expanded) in rules {
            let entry = expanded.bytes();
            if is_url(&entry) {
                let origin = rule.origin.clone();
                let database =
                    DatabaseRule::new(&text::of_bytes(&entry), Rule { text: without_secrets(&rule.text), ..rule });
                // The line is not shown, since it may hold a password.
                self.databases.push(database.map_err(|cause| Error::own(format!("{origin}: {cause}")))?);
            } else if is_socket_path(&entry) {
                places::add_user_rule(&mut self.sockets, rule, expanded, project)?;
            } else {
                self.add(rule, &entry)?;
            }
        }
        Ok(())
    }

    pub(super) fn add(&mut self, rule: Rule, entry: &[u8]) -> Result<()> {
        match entry.strip_prefix(b"@") {
            Some(name) => self.abstracts.push((name.to_vec(), rule)),
            None => {
                let address = Address::parse(&text::of_bytes(entry)).map_err(|cause| rule.origin.error(cause))?;
                self.addresses.push((address, rule));
            }
        }
        Ok(())
    }

    /// `names` are those by which the program may have come to the address.
    pub fn for_address(&self, to: SocketAddr, names: &[String]) -> AddressMatch<'_> {
        let matches = self.addresses.iter().filter_map(|(address, rule)| Some((address.matches(to, names)?, rule)));
        let best =
            matches.map(|(specific, rule)| ((specific, rule.rank()), rule)).max_by_key(|(strength, _)| *strength);
        let could_win = |address: &Address, rule: &Rule| {
            let strength = ((HostFit::Exact, address.port.is_some()), rule.rank());
            rule.is_live() && address.covers_port(to.port()) && best.is_none_or(|(best, _)| best < strength)
        };
        let mut stronger = self.addresses.iter().filter(|(address, rule)| could_win(address, rule));
        let doubt = stronger.find_map(|(address, rule)| Doubt::about(address, rule));
        AddressMatch { rule: best.map(|(_, rule)| rule), doubt }
    }

    /// The positions of the URLs that are about this server.
    pub fn databases_at(&self, engine: Engine, address: SocketAddr, names: &[String]) -> Vec<usize> {
        let is_here = |url: &DatabaseRule| url.engine == engine && url.address.matches(address, names).is_some();
        (0..self.databases.len()).filter(|&position| is_here(&self.databases[position])).collect()
    }

    /// Whether a live database might be at this address, under a host that could not be looked up.
    pub fn doubt_about_databases(&self, to: SocketAddr, names: &[String]) -> Option<Doubt> {
        let might_be_here = |url: &&DatabaseRule| {
            url.rule.is_live() && url.address.covers_port(to.port()) && url.address.matches(to, names).is_none()
        };
        self.databases.iter().filter(might_be_here).find_map(|url| Doubt::about(&url.address, &url.rule))
    }

    /// Every rule that has an address, whether it is about a whole endpoint or about databases there.
    pub fn with_addresses(&self) -> impl Iterator<Item = (&Address, &Rule)> {
        let urls = self.databases.iter().map(|url| (&url.address, &url.rule));
        self.addresses.iter().map(|(address, rule)| (address, rule)).chain(urls)
    }

    /// For a host that can't be looked up: the rule that has the same name, or no host at all.
    pub fn for_name(&self, asked: &Address) -> Option<&Rule> {
        let matches = self.addresses.iter().filter_map(|(address, rule)| Some((address.matches_by_name(asked)?, rule)));
        matches.max_by_key(|(specific, rule)| (*specific, rule.rank())).map(|(_, rule)| rule)
    }

    /// Whether a rule allows a connection to a host of this name, on some port.
    pub fn allows_name(&self, name: &str) -> bool {
        let fitting = self.with_addresses().filter(|(address, rule)| !rule.is_live() || address.port.is_none());
        let fitting = fitting.filter_map(|(address, rule)| Some(((address.fit_of_name(name)?, address.port), rule)));
        fitting.max_by_key(|(fit, rule)| (*fit, rule.rank())).is_some_and(|(_, rule)| !rule.is_live())
    }

    /// The user's rules that go by a host's name or a wildcard.
    pub fn by_name(&self) -> impl Iterator<Item = (&Address, &Rule)> {
        let is_named = |address: &Address| address.name().is_some_and(|name| name != "localhost");
        self.with_addresses().filter(move |(address, rule)| rule.origin.is_user() && is_named(address))
    }

    /// A sentence for each of the user's rules whose host was needed, and never found.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.with_addresses().filter(|(_, rule)| rule.origin.is_user()).filter_map(|(address, rule)| {
            let cause = address.host_name().filter(|host| !host.was_used.load(Relaxed))?.failure()?.cause;
            Some(format!(
                "the rule {} ({}) matched no address, since its look-up failed: {cause}",
                rule.text, rule.origin
            ))
        })
    }

    pub fn for_abstract(&self, name: &[u8]) -> Option<&Rule> {
        self.abstracts.iter().filter(|(known, _)| known == name).map(|(_, rule)| rule).max_by_key(|rule| rule.rank())
    }

    pub fn live_sockets(&self) -> impl Iterator<Item = &Path> {
        let live = self.sockets.listed.iter().filter(|(rule, _, glob)| rule.is_live() && glob.is_none());
        live.map(|(_, path, _)| &**path)
    }
}

/// The endpoints in `DISPLAY` and `*_PROXY`. A proxy is a way off the machine, so not when offline.
fn from_environment(settings: &Settings) -> Vec<Rule> {
    let mut rules = Vec::new();
    let mut allow = |entry: String, role, because| rules.push(Rule::built_in(Effect::Allow, entry, role, because));
    for (name, value) in settings.project.environment.iter() {
        let (name, value) = (text::of(name).to_uppercase(), text::of(value));
        if name == "DISPLAY" {
            display_endpoints(&value)
                .into_iter()
                .flatten()
                .for_each(|entry| allow(entry, Role::Plain, "is your display"));
        } else if name.ends_with("_PROXY") && !name.ends_with("NO_PROXY") && !settings.offline && !value.is_empty() {
            allow(proxy_endpoint(&value), Role::Proxy, "is your proxy");
        }
    }
    rules
}

fn display_endpoints(display: &str) -> Option<Vec<String>> {
    let (host, number) = display.rsplit_once(':')?;
    let number: u16 = number.split('.').next()?.parse().ok()?;
    Some(match host {
        "" | "unix" => vec![format!("/tmp/.X11-unix/X{number}"), format!("@/tmp/.X11-unix/X{number}")],
        host if host.starts_with('/') => vec![display.to_owned()],
        host => vec![format!("{host}:{}", X11_PORT.checked_add(number)?)],
    })
}

fn proxy_endpoint(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let host = rest.rsplit('@').next().and_then(|rest| rest.split('/').next()).unwrap_or_default();
    match (host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()), scheme) {
        (true, _) => host.to_owned(),
        (false, "http") => format!("{host}:80"),
        (false, "https") => format!("{host}:443"),
        (false, _) => format!("{host}:1080"),
    }
}
