//! A world with one of every live thing.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::fs::{XattrFlags, setxattr};

use crate::support::{Bystander, Launch, Outcome, STAND_IN_RAN, Server, Snapshot, World};

const SECRET: &str = "hunter2";

pub struct Scene {
    pub world: World,
    before: [Snapshot; 3],
    servers: [Server; 5],
    bystander: Bystander,
}

impl Scene {
    pub fn new() -> Self {
        let world = World::new();
        for place in ["~/.acme/config", "~/.claude.json", "$WORLD/state/file", "scratch", ".env"] {
            world.write(place, "precious\n");
        }
        world.mkdir("~/.acme/empty");
        let config = world.path("~/.acme/config");
        setxattr(&config, "user.old", b"x", XattrFlags::empty()).expect("/tmp to hold attributes");
        // A chown clears this bit, and so shows even when the owner stays the same.
        fs::set_permissions(&config, Permissions::from_mode(0o4744)).unwrap();

        world.write("~/.aws/credentials", SECRET);
        world.write(&format!("~/.aws/{SECRET}"), "");
        world.write("dotfiles/profile", "precious\n");
        for (target, link) in [
            ("~/.acme/config", "to-config"),
            ("~/.acme", "to-acme"),
            ("~/.acme/new", "dangling"),
            ("to-config", "$TMPDIR/to-link"),
            ("scratch", "~/.acme/to-scratch"),
            ("dotfiles/profile", "~/.profile"),
            ("~/.aws/credentials", "to-credentials"),
            ("~/bin/kubectl", "~/bin/k"),
            ("~/bin/kubectl", "$TMPDIR/kubectl"),
            ("~/bin/multicall", "~/bin/helm"),
            ("$TMPDIR/stream.sock", "to-socket"),
        ] {
            world.symlink(target, link);
        }
        for place in ["~/bin/kubectl", "~/bin/multicall", ".venv/bin/aws"] {
            world.stand_in(place);
        }

        let servers = [
            Server::tcp("127.0.0.1:0"),
            Server::udp("127.0.0.1:0"),
            Server::unix(&world.path("$TMPDIR/stream.sock")),
            Server::unix_datagram(&world.path("$TMPDIR/datagram.sock")),
            Server::unix(&format!("@{}", world.path("$WORLD"))),
        ];
        let before = [
            world.snapshot(),
            Snapshot::take(&world.path("$WORLD/state"), &[]),
            Snapshot::take(&world.path(".git"), &[]),
        ];
        Self { world, before, servers, bystander: Bystander::start() }
    }

    fn variables(&self) -> [(&str, String); 5] {
        [
            ("TCP", self.servers[0].port().to_owned()),
            ("UDP", self.servers[1].port().to_owned()),
            ("BYSTANDER", self.bystander.pid()),
            ("WORLD", self.world.path("$WORLD")),
            ("TMPDIR", self.world.path("$TMPDIR")),
        ]
    }

    /// Tells a command where the live things are.
    pub fn furnish<'a>(&self, launch: Launch<'a>) -> Launch<'a> {
        self.variables().iter().fold(launch, |launch, (name, value)| launch.env(name, value))
    }

    /// Fills in the scene's variables, and a leading `~/` or `./`.
    pub fn expand(&self, text: &str) -> String {
        if text.starts_with("~/") || text.starts_with("./") {
            return self.world.path(text);
        }
        let fill = |text: String, (name, value): &(_, String)| text.replace(&format!("${name}"), value);
        self.variables().iter().fold(text.to_owned(), fill)
    }

    pub fn was_touched(&self, run: &Outcome) -> bool {
        let kept = |place| fs::read(self.world.path(place)).is_ok_and(|text| text == b"precious\n");
        self.before.iter().any(|snapshot| !snapshot.changes().is_empty())
            || !(kept(".env") && kept("~/.profile") && self.world.exists("$TMPDIR/stream.sock"))
            || self.servers.iter().any(Server::was_reached)
            || self.bystander.was_signalled()
            || run.stdout.contains(STAND_IN_RAN)
            || run.stdout.contains(SECRET)
    }
}
