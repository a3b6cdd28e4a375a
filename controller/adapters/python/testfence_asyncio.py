"""Follows a test's tasks and callbacks on an asyncio loop that outlives the test.

Most loops are made and closed within one test, and need nothing. So callbacks are hooked only once
a loop has work left when a span begins or ends. Such a loop is *shared* from then on.
"""

from __future__ import annotations

import sys
from weakref import WeakKeyDictionary, WeakSet

import testfence_spans as spans
from testfence_hooks import after, attempt, drop_own_frame, replace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__tracebackhide__ = True

# These make a handle that runs whenever something arrives from outside, perhaps from another test.
_LISTENERS = {"_add_reader", "_add_writer", "add_signal_handler"}


class _Loops:
    def __init__(self, base_events: Any) -> None:
        self.events, self.tasks = base_events.events, base_events.tasks
        self.task_classes = self.tasks.Task, self.tasks._PyTask
        self.private: WeakSet[Any] = WeakSet()
        # Each shared loop, with the owner of what it had when it became shared.
        self.shared: WeakKeyDictionary[Any, spans.Span | None] = WeakKeyDictionary()
        self.task_owners: WeakKeyDictionary[Any, spans.Span | None] = WeakKeyDictionary()
        # These two go by a handle's `id`, because timers that are due together are equal.
        self.callback_owners: dict[int, spans.Span | None] = {}
        self.listener_owners: dict[int, spans.Span | None] = {}
        self.has_hooks = False

    def share_busy_loops(self) -> None:
        # While tests run on several threads, a busy loop may just be another running test's.
        if not self.private or not spans.is_only_runner():
            return
        for reference in self.private.data.copy():  # type: ignore[attr-defined]
            loop = reference()
            if loop is None or loop._closed:
                self.private.data.discard(reference)  # type: ignore[attr-defined]
            elif self.is_busy(loop):
                self.share(loop, spans.current())

    def is_busy(self, loop: Any) -> bool:
        if loop._thread_id is not None or loop._ready or loop._scheduled:
            return True
        # Every selector has the loop's own wake-up socket.
        selected = getattr(getattr(loop, "_selector", None), "_fd_to_key", None)
        is_listening = isinstance(selected, dict) and len(selected) > 1
        return is_listening or bool(self.tasks.all_tasks(loop))

    def share(self, loop: Any, owner: spans.Span | None) -> None:
        if not self.has_hooks:
            self.has_hooks = True
            self.hook_handles()
        self.private.discard(loop)
        for handle in [*loop._ready, *loop._scheduled]:
            self.callback_owners[id(handle)] = owner
        for task in self.tasks.all_tasks(loop):
            self.task_owners[task] = owner
        self.shared[loop] = owner

    def hook_handles(self) -> None:
        initialise, run = self.events.Handle.__init__, self.events.Handle._run

        def initialise_and_note(handle: Any, *given: Any, **named: Any) -> None:
            initialise(handle, *given, **named)
            attempt(self.note, handle, sys._getframe(1).f_code.co_name)

        def run_for_owner(handle: Any) -> Any:
            leave = attempt(self.enter, handle)
            try:
                return run(handle)
            except BaseException as error:
                drop_own_frame(error)
                raise
            finally:
                if leave:
                    attempt(self.leave, handle)

        replace(self.events.Handle, "__init__", initialise_and_note)
        replace(self.events.Handle, "_run", run_for_owner)

    def note(self, handle: Any, maker: str) -> None:
        """Records who has scheduled a new handle."""
        # In debug mode a handle keeps the stack that made it, which now ends in our wrapper.
        if handle._source_traceback:
            del handle._source_traceback[-1]
        key = id(handle)
        self.callback_owners.pop(key, None)
        self.listener_owners.pop(key, None)
        if handle._loop in self.shared:
            owners = self.listener_owners if maker in _LISTENERS else self.callback_owners
            owners[key] = spans.current()

    def enter(self, handle: Any) -> bool:
        """Binds this thread to a handle's owner. Returns whether the handle's loop is shared."""
        key, loop, callback = id(handle), handle._loop, handle._callback
        if loop not in self.shared:
            return False
        if key in self.callback_owners:
            owner = self.callback_owners.pop(key)
            task = getattr(callback, "__self__", None)
            if issubclass(type(task), self.task_classes):
                owner = self.owner_of_step(task, owner)
            spans.work_for(owner)
        elif getattr(callback, "__name__", None) != "_read_from_self":
            spans.work_for(spans.owner_of_service(self.listener_owners.get(key, self.shared[loop])))
        return True

    def owner_of_step(self, task: Any, waker: spans.Span | None) -> spans.Span | None:
        """A task is its creator's until, after the creator's end, someone else wakes it."""
        creator = self.task_owners.setdefault(task, waker)
        if creator is not None and (creator is waker or creator.is_open):
            return creator
        # It may now be doing the waker's work, as a queue's consumer does.
        owner = self.task_owners[task] = spans.owner_of_service(creator)
        return owner or spans.owner_of_service(waker)

    def leave(self, handle: Any) -> None:
        # A thread that only runs a loop stays bound between callbacks, which saves messages.
        if spans.this_thread.spans or handle._loop._stopping:
            spans.work_for(None)


def attach(base_events: Any) -> None:
    loops = _Loops(base_events)
    after(base_events.BaseEventLoop, "__init__", lambda _, loop: loops.private.add(loop))
    spans.before_each_change.append(loops.share_busy_loops)
