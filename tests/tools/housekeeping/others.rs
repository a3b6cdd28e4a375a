//! Tools for any language, and those of Ruby and PHP.

use super::Damage::{Remove, Write};
use super::{Row, check};
use crate::support::table;

/// Puts the system's Ruby where `rbenv install` would.
const INSTALL_RUBY: &str = r#"mkdir -p ~/.rbenv/versions/3.0.0/bin &&
    ln -s "$(command -v ruby)" "$(command -v rspec)" ~/.rbenv/versions/3.0.0/bin && rbenv global 3.0.0"#;

table! { check;
    mise_run: Row::new("python", "mise run test", Write("~/.local/state/mise/notes")),
    // `mise env` reads only a configuration that the user has trusted.
    mise_with_trust: Row::new("python", r#"eval "$(mise env)" && python -m unittest"#, Write("~/.local/state/mise/notes"))
        .after("mise trust"),
    direnv: Row::new("python", "direnv exec . python -m unittest", Write("~/.local/share/direnv/allow/notes"))
        .after("direnv allow"),
    just: Row::new("python", "just test", Write("~/.config/just/justfile")),
    task: Row::new("python", "task test", Remove("~/.cache/task/notes")),
    pre_commit: Row::new("python", "pre-commit run", Remove("~/.cache/pre-commit/README")).after("git add --all"),
    prek: Row::new("python", "prek run", Remove("~/.cache/prek/notes")).after("git add --all"),
    parallel_by_bats: Row::new("bats", "bats --jobs 2 tool.bats", Write("~/.parallel/tmp/notes")),
    bundler_and_rake: Row::new("ruby", "bundle install --local && bundle exec rake spec", Write("~/.bundle/bundler.lock")),
    rbenv: Row::new("ruby", r#"eval "$(rbenv init - sh)" && rspec"#, Write("~/.rbenv/shims/rspec")).after(INSTALL_RUBY),
    composer_and_phpunit: Row::new("php", "composer -n install && composer -n test", Write("~/.config/composer/.htaccess")),
}
