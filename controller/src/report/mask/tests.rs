use proptest::prelude::*;

use super::Secrets;

/// Words are written with `|` between them.
fn masked(secrets: &Secrets, line: &str) -> String {
    secrets.command_line(&Vec::from_iter(line.split('|').map(str::to_owned))).join("|")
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
    ];
    for line in lines {
        let expected: String = line.split(['«', '»']).enumerate().map(|(at, part)| [part, "***"][at % 2]).collect();
        assert_eq!(masked(&Secrets::default(), &line.replace(['«', '»'], "")), expected);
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

proptest! {
    #[test]
    fn any_command_keeps_its_number_of_words(
        argv in prop::collection::vec(r#"(token|--password|-u|mysql|-p|://|Cookie|[ =:@'"\\$/,é\n]){0,12}"#, 0..5)
    ) {
        prop_assert_eq!(Secrets::default().command_line(&argv).len(), argv.len());
    }
}
