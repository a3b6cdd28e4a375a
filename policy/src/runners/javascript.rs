//! JavaScript's runners.

use super::{Integration, Language, Runner, runner, without_adapter};

const NODE: Integration = Integration::Adapter(Language::Node);

pub const RUNNERS: &[Runner] = &[
    Runner {
        scripts: &["jest/", "jest-cli/", "react-scripts/scripts/test.js"],
        worker_scripts: &["jest-worker/"],
        modules: &["jest", "jest-cli", "@jest/core"],
        ..runner("jest", &["jest"], &["jest", "*/bin/jest.js", "*/react-scripts/scripts/test.js"], NODE)
    },
    Runner {
        scripts: &["vitest/"],
        worker_scripts: &["tinypool/"],
        has_init_command: true,
        ..runner("vitest", &["vitest"], &["vitest", "*/vitest/vitest.mjs", "*/vitest.explorer-*/worker.js"], NODE)
    },
    Runner {
        scripts: &["mocha/"],
        modules: &["mocha"],
        has_init_command: true,
        ..runner("mocha", &["mocha"], &["mocha", "_mocha", "*/bin/mocha.js"], NODE)
    },
    Runner {
        scripts: &["playwright/", "@playwright/test/"],
        ..runner(
            "Playwright",
            &["playwright"],
            &["playwright test", "*playwright*/cli.js test", "*playwright*/cli.js test-server"],
            NODE,
        )
    },
    Runner { scripts: &["ava/"], ..runner("ava", &["ava"], &["ava", "*/ava/entrypoints/cli.*"], NODE) },
    runner("bun test", &["bun", "bun.exe"], &["bun test", "bun.exe test"], Integration::Adapter(Language::Bun)),
    runner("deno test", &["deno"], &["deno test"], Integration::Adapter(Language::Deno)),
    without_adapter("Jasmine", &["jasmine", "*/bin/jasmine.js"]),
    Runner { modules: &["tape"], ..without_adapter("tape", &["tape"]) },
    Runner { modules: &["uvu"], ..without_adapter("uvu", &["uvu", "*/uvu/bin.js"]) },
    without_adapter("QUnit", &["qunit", "*/bin/qunit.js"]),
    without_adapter("Karma", &["karma start"]),
    without_adapter("Cypress", &["cypress run"]),
    Runner {
        modules: &["node:test"],
        ..runner("node:test", &["node", "nodejs"], &["node ... --test", "nodejs ... --test", "tsx ... --test"], NODE)
    },
];
