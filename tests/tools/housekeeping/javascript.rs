//! JavaScript's package managers, runtimes and runners.

use super::Damage::{Remove, Write};
use super::{Damage, Row, check};
use crate::support::table;

/// Each package gets a link of its own, so that caches in `node_modules` are the project's.
pub const LINK_PACKAGES: &str =
    r#"mkdir node_modules && ln -s "$SET"/node/node_modules/* "$SET"/node/node_modules/.bin node_modules"#;
/// Puts the set's Node.js where `fnm install` would.
const INSTALL_NODE: &str = r#"version=~/.local/share/fnm/node-versions/v26.0.0
    mkdir -p "$version" && ln -s "$SET/conda" "$version/installation""#;
/// Gives the project one workspace, whose script runs the project's test.
const ADD_WORKSPACE: &str = r#"npm pkg set --json private=true 'workspaces=["member"]' && mkdir member &&
    echo '{"name": "member", "version": "1.0.0", "scripts": {"test": "cd .. && npm test"}}' > member/package.json"#;

const fn row(command: &'static str, damage: Damage) -> Row {
    Row::new("javascript", command, damage)
}

table! { check;
    npm: row("npm install --offline --no-audit && npm test", Write("~/.npmrc")),
    vitest_by_npx: row("npx vitest run vitest.test", Write("~/.local/share/vitest/.vitest-secret-token"))
        .after(LINK_PACKAGES),
    pnpm: row("pnpm install && pnpm test", Write("~/.local/share/pnpm/_tmp_1_notes")),
    yarn_1: row("yarn install --offline && yarn test", Write("~/.yarnrc")),
    yarn_1_workspaces: row("yarn workspace member test && yarn workspaces run test", Write("~/.yarnrc"))
        .after(ADD_WORKSPACE),
    bun: row("bun install && bun test bun.test.mjs", Write("~/.bun/install/cache/notes")),
    deno: row("deno test --allow-all deno.test.mjs", Remove("~/.cache/deno/npm/notes")),
    fnm: row(r#"eval "$(fnm env --shell bash)" && fnm use 26 && npm test"#, Write("~/.local/state/fnm_multishells/notes"))
        .after(INSTALL_NODE),
}
