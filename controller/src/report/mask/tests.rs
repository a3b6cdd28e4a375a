use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::line::Line;
use super::{Secrets, shapes, syntax, urls};

/// Words are written with `|` between them.
fn masked(secrets: &Secrets, line: &str) -> String {
    secrets.command_line(&Vec::from_iter(line.split('|').map(str::to_owned))).join("|")
}

/// Puts a mask in place of each secret, which stands between « and ».
fn with_masks(text: &str) -> String {
    let parts = text.split(['«', '»']).enumerate();
    parts.map(|(index, part)| if index % 2 == 0 { part } else { "***" }).collect()
}

#[test]
fn a_urls_credentials_are_masked_whatever_they_hold() {
    let urls = [
        "postgres://ada:«p@s/s:w 'o\"r#d?»@db:5432/main",
        "postgres://ada:«123/abc»@db",
        "redis://:«/a://b»@[::1]:6379",
        "ada:«hunter2»@db:5432",
        "https://«X»@example.com/a@b",
        "postgres://$USER:«$ecret»@$HOST",
        "postgres://db/main?password=«hunter2»&sslmode=require",
        "postgres://ada:$PASSWORD@db?token=$TOKEN2",
        "postgres://${A_RATHER_LONG_USER_NAME}:${db_password2}@db",
        "https://$TOKEN@example.com",
        "ssh://git@example.com:22/a",
        "http://localhost:4873/@acme/a",
        "$DATABASE_URL",
        "[::1]:5432",
    ];
    for url in urls {
        assert_eq!(super::url(&url.replace(['«', '»'], "")), with_masks(url));
    }
}

#[test]
fn a_secret_is_masked_and_the_rest_of_its_line_stays() {
    // The secret stands between « and ».
    let lines = [
        "acme|--password=«hunter 2»|--verbose",
        "acme|--api-key|«hunter 2»|login",
        "acme|-token|«hunter2»",
        "env|PGPASSWORD=«hunter2»|MYSQL_PWD=«a»|SECRET_KEY_BASE=«b»|API_KEY_PROD=«c»|psql",
        "java|-Ddb.password=«hunter2»|Main",
        "docker|run|-e|TOKEN=«hunter 2»|image",
        "sh|-c|TOKEN=«hunter2» acme --secret «hunter2»; echo done",
        "bash|-euc|export API_KEY='«hunter 2»' && acme --token \"«a \\\" b»\" login",
        "sh|-c|sh -c \"acme --password \\\"«hunter 2»\\\" login\"",
        "sh|-c|acme --token \\\n  «hunter2» login",
        "python|-c|run(['acme', '--token', '«hunter2»']); password = '«hunter2»'",
        "python|-c|os.environ['API_KEY'] = '«hunter2»'",
        "redis-cli|-u|redis://:«hunter2»@db:6379/0",
        "psql|postgres://ada:«p@ss»@db/main",
        "psql|postgres://ada:«hun/ter2»@db/main",
        "git|clone|https://«0123456789abcdef0123»@example.com/a.git",
        "curl|https://example.com/?page=2&access_token=«hunter2»&key=«hunter2»&sort=up",
        "curl|-H|Authorization: «Basic aHVudGVyMg==»|-H|X-Api-Key:«hunter2»|-H|Accept: */*",
        "sh|-c|curl -H 'Cookie: «id=1; sid=2»' -u ada:«hunter2» example.com",
        "curl|-d|{\"user\": \"ada\", \"clientSecret\": \"«hunter 2»\"}",
        "mysql|-uada|-p«hunter2»|main",
        "sh|-c|redis-cli -a «hunter2» ping",
        "docker|login|-p|«hunter2»",
        "aws|configure|set|aws_secret_access_key|«hunter2»",
        "npm|publish|--//example.com/:_authToken=«hunter2»",
        "acme|«eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln»",
        "acme|Server=db;Uid=ada;Pwd=«X»;Database=main|DSN=db;PWD=«/a b&c»;|host=db pwd=«X» port=1",
        "acme|Server=db; Password = «it's two»; Database=main|Driver={SQL};Pwd={«a;b}}c»};Uid=ada",
        "Pwd=«X»;",
        "sh|-c|acme 'Server=db;password=«a b»' --pwd «X» && echo '{\"pwd\": \"«X»\"}'",
        "git|clone|https://«X»@example.com/a.git|git+HTTPS://«X:»@example.com|https://«X:x-oauth-basic»@example.com",
        "redis-cli|-u|redis://«X»@db",
        "acme|Bearer «X»|bearer «X»|-H|Proxy: BEARER  «a.b» c|--oauth2-bearer|«X»|BEARER=«X»",
        "acme|--header|Basic «YWRhOng=»",
    ];
    for line in lines {
        assert_eq!(masked(&Secrets::default(), &line.replace(['«', '»'], "")), with_masks(line));
    }
}

#[test]
fn a_token_is_known_by_its_shape() {
    // Made here, so that no scanner takes this file for a leak.
    let tokens = ["ghp_", "sk-proj-", "xoxb-12-", "glpat-", "hf_"].map(|prefix| prefix.to_owned() + &"aB3".repeat(9));
    for token in tokens.into_iter().chain([format!("AKIA{}", "A2".repeat(8))]) {
        assert_eq!(masked(&Secrets::default(), &format!("echo|use {token} here")), "echo|use *** here");
        assert_eq!(Secrets::default().target(&format!("/srv/{token}/log")), "/srv/***/log");
    }
    let key = format!("acme|-----BEGIN {0}-----\nabc\n-----END {0}-----|login", "PRIVATE KEY");
    assert_eq!(masked(&Secrets::default(), &key), "acme|-----BEGIN PRIVATE KEY-----***|login");
}

#[test]
fn innocent_words_stay() {
    let lines = [
        "pytest|tests/test_token.py::test_api_key|-k|token and not password|tests/auth",
        "pytest|--no-auth|tests|--keyword|x|--monkey=patch|--keep-going|y|-p|xdist",
        "cargo|test|auth::token::refreshes|secret_key|--|--exact",
        "go|test|-run|TestToken/secret|./auth",
        "jest|-t|token: rejects an expired one",
        "npm|run|test:auth:unit",
        "acme|--token-file|a.txt|--password-stdin|b|--sort-key=name|--max-tokens|100|--author|ada",
        "env|PWD=/srv|TOKENIZERS_PARALLELISM=yes|SSH_AUTH_SOCK=/run/a|AUTH=false|npm_config_cache_directory=/a",
        "sh|-c|TOKEN=$TOKEN acme --token \"${MY_TOKEN}\"",
        "python|-u|tests/a.py::b|-c|sorted(names, key=len); assert token == other",
        "docker|run|-u|1000:1000|sk-learn-compatibility-tests",
        "git|clone|ssh://git@example.com:22/a.git|http://localhost:4873/@acme/a|http://[::1]:80/@a",
        "pip|install|git+ssh://git@example.com/a|postgres://ada@db|https://$TOKEN@example.com|https://a.io?to=a@b.io",
        "sh|-c|PWD=$(pwd) acme --pwd /srv; pwd; curl -H \"Proxy: Bearer $TOKEN\"",
        "pytest|tests/bearer|tests/basic|-k|bearer and basic features|-t|a Bearer token expires|bearer|-v",
        "",
    ];
    for line in lines {
        assert_eq!(masked(&Secrets::default(), line), line);
    }
}

#[test]
fn a_secret_variables_value_is_masked_wherever_it_could_not_be_by_chance() {
    let mut secrets = Secrets::default();
    secrets.learn("ACME_TOKEN", "hunter2\n");
    secrets.learn("AWS_SECRET_ACCESS_KEY", "testing");
    secrets.learn("GOOGLE_APPLICATION_CREDENTIALS", "/etc/acme2.json");
    secrets.learn("ACME_FLAVOUR", "vanilla2");
    assert_eq!(
        masked(&secrets, "acme|-xhunter2|testing|testing/a.py::testing|/etc/acme2.json|vanilla2"),
        "acme|-x***|***|testing/a.py::testing|/etc/acme2.json|vanilla2"
    );
    assert_eq!(secrets.test_name("testing/a.py::b[hunter2]"), "testing/a.py::b[***]");
}

#[test]
fn a_long_word_is_not_searched_again_for_each_secret_in_it() {
    let pieces = [
        "a://b/",
        "a://b:c/",
        "token=",
        "token=a ",
        "--token a ",
        "-u=",
        "-u=a.",
        "x-token:",
        "Pwd={",
        "Pwd=a ",
        "mysql,-p",
        "Bearer a ",
        "PRIVATE KEY-----",
        "hooks.slack.com/services/",
    ];
    for piece in pieces {
        let word = piece.repeat(10_000);
        let line = Line::new(&word);
        shapes::find(&line);
        urls::find(&line);
        syntax::find(&line);
        assert!(line.scanned_len.get() <= 5 * word.len(), "{piece}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(23), ..Config::default() })]

    #[test]
    fn any_command_keeps_its_number_of_words(
        argv in prop::collection::vec(r#"(token|--password|-u|mysql|-p|://|Cookie|[ =:@'"\\$/,é\n]){0,12}"#, 0..5)
    ) {
        prop_assert_eq!(Secrets::default().command_line(&argv).len(), argv.len());
    }
}
