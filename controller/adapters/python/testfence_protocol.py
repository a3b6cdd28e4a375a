"""Speaks to testfence's controller, by opening paths that can't exist."""

from __future__ import annotations

# Taken now, before pyfakefs or a mock can replace them.
from posix import O_RDWR, access, close, open, read

_RESERVED = b"/dev/null/testfence/"
_LONGEST_NAME = 16000
# `access` succeeds with this mode if the shim has dealt with the message.
OFFER = 0x7466


class Failure:
    """The leaks of one span."""

    def __init__(self, answer: str) -> None:
        counts, _, message = answer.partition("\n")
        self.message = message.rstrip()
        self.counts = {
            kind: int(count) for kind, _, count in (word.partition("=") for word in counts.split())
        }


def path_of(verb: str, name: str | None = None) -> bytes:
    message = verb if name is None else verb + "/" + name[:_LONGEST_NAME].replace("\0", "\\x00")
    return _RESERVED + message.encode("utf-8", "backslashreplace")


def say(verb: str, name: str | None = None) -> Failure | None:
    path = path_of(verb, name)
    if access(path, OFFER):
        return None
    try:
        answer = open(path, O_RDWR)
    except OSError:
        return None
    try:
        return Failure(b"".join(iter(lambda: read(answer, 65536), b"")).decode("utf-8", "replace"))
    finally:
        close(answer)
