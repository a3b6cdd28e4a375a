"""Keeps track of the open spans, and of the span that each thread works for.

Work that is handed to another thread, callback or process carries its *owner*: a span, or NOBODY
where no test may be named. An owner of None leaves the choice to the controller.

The owner is not kept in a context variable. Tests could see that, and runners reuse one context for
many tests, so it would often be stale.
"""

from __future__ import annotations

from itertools import count
from posix import register_at_fork

from testfence_hooks import attempt, errors
from testfence_imports import ThreadLocal
from testfence_protocol import Failure, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

TEST, SETUP, LOAD = "begin", "setup", "load"


class Span:
    def __init__(self, scope: str) -> None:
        self.scope = scope
        self.is_open = False
        # Most spans never hand their work on, and so never need a key.
        self.key = ""


# The controller knows no span with this key.
NOBODY = Span(TEST)
NOBODY.key = "nobody"


class _Thread(ThreadLocal):
    def __init__(self) -> None:
        # The thread's own open spans, innermost last.
        self.spans: list[Span] = []
        # The owner that the thread has named in a `bind` message.
        self.bound: Span | None = None
        # The span in which the thread was started.
        self.origin: Span | None = None


this_thread = _Thread()
# These are called just before any span begins or ends.
before_each_change: list[Callable[[], None]] = []
# The open spans of all threads, oldest first.
_open: list[Span] = []
_keys = count(1)
_has_begun_any = False
_suite = ""


def forget() -> None:
    """Starts afresh, for a new run in the same process or for a forked child.

    The controller puts such a child down to the span that forked it, with no help from us.
    """
    global _has_begun_any, _suite
    _has_begun_any, _suite = False, ""
    this_thread.spans, this_thread.bound, this_thread.origin = [], None, None
    _open.clear()


register_at_fork(after_in_child=forget)


def _prepare_change() -> None:
    for listener in before_each_change:
        attempt(listener)
    if this_thread.bound is not None:
        work_for(None)


def begin(scope: str, name: str, suite: str) -> Span:
    """Begins a span on this thread. If the adapter has stepped aside, the span is never open.

    `suite` is the folder that the name is relative to, or empty if that is unknown.
    """
    global _has_begun_any, _suite
    span = Span(scope)
    if not errors:
        _prepare_change()
        if suite and suite != _suite:
            say("suite", suite)
            _suite = suite
        say(scope, name)
        span.is_open = _has_begun_any = True
        this_thread.spans.append(span)
        _open.append(span)
    return span


def end(span: Span | None, was_skipped: bool = False) -> Failure | None:
    """Ends a span of this thread, with any that were left open inside it, and returns its leaks."""
    failure, spans = None, this_thread.spans
    while span in spans:
        _prepare_change()
        innermost = spans.pop()
        innermost.is_open = False
        _open.remove(innermost)
        failure = say("skip" if was_skipped else "end")
    return failure


def take(span: Span | None) -> Failure | None:
    """Returns a span's leaks so far, if it is this thread's innermost."""
    spans = this_thread.spans
    return say("take") if spans and spans[-1] is span else None


def is_only_runner() -> bool:
    """Whether no other thread has a span open."""
    return len(_open) == len(this_thread.spans)


def running() -> Span | None:
    """The innermost open span of the process, if there is just one thread with open spans."""
    spans = _open.copy()
    if not spans:
        return NOBODY if _has_begun_any else None
    return spans[-1] if sum(span.scope == TEST for span in spans) <= 1 else None


def current() -> Span | None:
    """The owner of the code that is running on this thread."""
    thread = this_thread
    if thread.bound is not None:
        return thread.bound
    if not thread.spans:
        origin = thread.origin
        if origin is not None and origin.scope == SETUP:
            return origin
        return owner_of_service(origin) or running()
    span = thread.spans[-1]
    if not span.key:
        key = str(next(_keys))
        say("key:" + key)
        span.key = key
    return span


def owner_of_service(starter: Span | None) -> Span | None:
    """The owner of something that may serve any test, such as a thread or a connection.

    Once the test that started it has ended, it may be left over or may be serving another test.
    One that shared set-up or an import has started is there to serve whichever test is running.
    """
    if starter is None or starter.is_open:
        return starter
    return NOBODY if starter.scope == TEST else None


def nameable(owner: Span | None) -> Span | None:
    """Only a span's own thread can give it a key. This finds a stand-in for one that has none."""
    if owner is None or owner.key:
        return owner
    return None if owner.is_open else NOBODY


def work_for(owner: Span | None) -> None:
    """Tells the controller whose work this thread does from now on."""
    thread = this_thread
    owner = None if thread.spans and thread.spans[-1] is owner else nameable(owner)
    if owner is not thread.bound:
        say("bind" if owner is None else "bind:" + owner.key)
        thread.bound = owner
