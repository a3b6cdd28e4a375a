"""Follows a test's work into threads, timers and `ThreadPoolExecutor`."""

from __future__ import annotations

import testfence_spans as spans
from testfence_hooks import after, around
from testfence_imports import thread_id
from testfence_protocol import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from testfence_hooks import Leave

# For the `id` of each thread that is being started: the owner of its starter, and the starter's id.
_starting: dict[int, tuple[spans.Span | None, int]] = {}


def attach_threading(threading: Any) -> None:
    timer_class = threading.Timer

    def start(thread: Any, *_: Any, **__: Any) -> Leave:
        key = id(thread)
        _starting[key] = spans.current(), thread_id()
        return lambda: _starting.pop(key, None)

    def has_started(_: None, thread: Any) -> None:
        owner, starter = _starting.get(id(thread), (None, thread_id()))
        # A green thread, such as gevent's, shares its real thread with the tests.
        if starter == thread_id():
            return
        if isinstance(thread, timer_class):
            # A timer does one job, which stays its test's however late it is done.
            spans.work_for(owner)
            return
        # The controller goes by the span in which a thread was born. That is wrong only where the
        # starter was left by an earlier test.
        origin = spans.this_thread.origin = spans.owner_of_service(owner) or spans.running()
        if origin is spans.NOBODY:
            spans.work_for(origin)

    # The new thread calls this while `start` waits. Hooking it adds no frame to the thread's stack.
    after(threading.Thread, "_set_ident", has_started)
    around(threading.Thread, "start", start)


def attach_subprocess(subprocess: Any) -> None:
    """When a thread exits, Linux shows its children as the main thread's, and so as its test's."""

    def has_started(_: None, process: Any) -> None:
        if not spans.this_thread.spans:
            owner = spans.current()
            if owner is not None and not owner.is_open:
                say("child", str(process.pid))

    after(subprocess.Popen, "_execute_child", has_started)


def attach_executor(module: Any) -> None:
    def submitted(_: None, item: Any) -> None:
        item._testfence_owner = spans.current()

    def run(item: Any, *_: Any, **__: Any) -> None:
        work_on_task(getattr(item, "_testfence_owner", None))

    after(module._WorkItem, "__init__", submitted)
    around(module._WorkItem, "run", run)


def work_on_task(owner: spans.Span | None) -> None:
    """A worker stays bound between tasks, so that many tasks of one test cost one message."""
    is_green_thread = bool(spans.this_thread.spans)
    if not is_green_thread:
        spans.work_for(owner)
