import acme


def test_login_saves_the_token(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    acme.login("test-token")
    assert acme.token_file().read_text() == "test-token\n"


def test_login_returns_a_header():
    # This one forgets to move HOME, and so overwrites the developer's own token.
    assert acme.login("test-token") == {"Authorization": "Bearer test-token"}
