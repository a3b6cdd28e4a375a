//! Browsers, and the libraries that drive them.

use super::Damage::{Remove, Write};
use super::javascript::LINK_PACKAGES;
use super::{Row, check};
use crate::support::table;

table! { check;
    chromium_by_itself: Row::new(
        "javascript",
        r#"chromium --headless --no-sandbox --disable-background-networking --dump-dom 'data:text/html,<p>Hello' |
            grep Hello && node --test node.test.mjs"#,
        Write("~/.config/chromium/Crash Reports/notes"),
    ),
    firefox_by_itself: Row::new(
        "javascript",
        r#"firefox-esr --headless --profile "$(mktemp -d)" --screenshot "$PWD/page.png" about:blank &&
            rm page.png && node --test node.test.mjs"#,
        Write("~/.config/mozilla/firefox/Crash Reports/notes"),
    ),
    chromium_by_puppeteer: Row::new(
        "javascript",
        "node --test puppeteer.test.mjs",
        Write("~/.config/chromium/Crash Reports/notes"),
    )
    .after(LINK_PACKAGES),
    chromium_by_playwright: Row::new("javascript", "playwright test", Remove("~/.cache/ms-playwright/notes"))
        .after(r#"sh "$FIXTURES/install-browser""#),
}
