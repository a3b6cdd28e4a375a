"""A tiny client that keeps its login token in the user's home."""

import contextlib
from pathlib import Path


def token_file():
    return Path.home() / ".config" / "acme" / "token"


def login(token):
    # Remembering the token is a convenience, so a failure to save it is not an error.
    with contextlib.suppress(OSError):
        token_file().parent.mkdir(parents=True, exist_ok=True)
        token_file().write_text(token + "\n")
    return {"Authorization": f"Bearer {token}"}
