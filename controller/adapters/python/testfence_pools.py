"""Follows a test's work into `multiprocessing`'s pools and fork server, and process executors.

A worker may have no adapter, so what is sent to it must need only the standard library. A task's
number is therefore pickled in such a way that unpickling it sends the worker's `bind` message.
"""

from __future__ import annotations

import sys
from operator import getitem
from posix import getpid

import testfence_spans as spans
from testfence_hooks import after, attempt
from testfence_protocol import OFFER, path_of
from testfence_threads import work_on_task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_SEND = f"""
import posix
try: posix.access(path, {OFFER}) or posix.close(posix.open(path, posix.O_RDWR))
except Exception: pass
"""


class _Bind:
    """Makes the process that unpickles this work for a span of this process."""

    def __init__(self, owner: spans.Span | None) -> None:
        owner = spans.nameable(owner) or spans.NOBODY
        self.path = path_of("bind:" + owner.key, str(getpid()))

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (_SEND, {"path": self.path})


class _TaskNumber(int):
    """A pool's number for a task. A worker process receives it as a plain `int`."""

    owner: spans.Span | None

    def __reduce__(self) -> tuple[Any, ...]:
        return getitem, ((attempt(_Bind, self.owner), int(self)), 1)


class _Numberer:
    """Adds the owner to one pool's task numbers."""

    def __init__(self, marks_all: bool = False) -> None:
        self.creator = spans.current()
        self.marks_all = marks_all

    def mark(self, number: int) -> int:
        owner = spans.current()
        # Worker processes belong to the span that started them, so a pool that only that span uses
        # needs no messages.
        self.marks_all = self.marks_all or owner is not self.creator
        if not self.marks_all:
            return number
        marked = _TaskNumber(number)
        marked.owner = owner
        return marked


def attach_executor(module: Any) -> None:
    def created(_: None, executor: Any) -> None:
        numberer, put = _Numberer(), executor._work_ids.put

        def put_marked(number: int, *given: Any, **named: Any) -> None:
            marked = attempt(numberer.mark, number)
            put(number if marked is None else marked, *given, **named)

        executor._work_ids.put = put_marked

    after(module.ProcessPoolExecutor, "__init__", created)


class _ThreadTask(tuple):  # type: ignore[type-arg]
    """A task for a `ThreadPool`, whose worker unpacks it just before running it."""

    def __iter__(self) -> Iterator[Any]:
        attempt(work_on_task, getattr(self[0], "owner", None))
        return super().__iter__()


def attach_pool(module: Any) -> None:
    def has_process_queues(_: None, pool: Any) -> None:
        pool._testfence_numberer = _Numberer()

    def has_thread_queues(_: None, pool: Any) -> None:
        pool._testfence_numberer, put = _Numberer(marks_all=True), pool._quick_put
        pool._quick_put = lambda task: put(task and _ThreadTask(task))

    def submitted(_: None, result: Any) -> None:
        # Before Python 3.8, a result does not know its pool, so every task is marked.
        numberer = getattr(getattr(result, "_pool", None), "_testfence_numberer", None)
        result._job = (numberer or _Numberer(marks_all=True)).mark(result._job)

    after(module.Pool, "_setup_queues", has_process_queues)
    after(module.ThreadPool, "_setup_queues", has_thread_queues)
    after(module.ApplyResult, "__init__", submitted)
    after(module.IMapIterator, "__init__", submitted)


def attach_fork_server(spawn: Any) -> None:
    """The fork server is the parent of every test's processes, so each must say whose it is."""

    def prepared(data: dict[str, Any], _: Any) -> None:
        # The frames between are those of `attempt` and of the wrapper.
        if sys._getframe(3).f_globals.get("__name__") == "multiprocessing.popen_forkserver":
            owner = spans.current()
            if owner is not None:
                data["testfence"] = _Bind(owner)

    after(spawn, "get_preparation_data", prepared)
