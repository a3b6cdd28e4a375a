"""Lets `pytest --pdb` stop at a leak that the test has swallowed. Only that option loads this file.

Such a leak leaves no traceback, so the frames have to be taken as it happens. An audit hook sees a
call that could leak, and a profile function then asks for the verdict once that call has returned.
The frames are kept only if it was a leak.
"""

from __future__ import annotations

import os
import sys
from types import TracebackType

import testfence_spans as spans
from testfence_hooks import attempt
from testfence_imports import thread_id
from testfence_protocol import Failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    # Each frame with the instruction and the line that it was at, innermost first.
    Stack = list[tuple[FrameType, int, int]]

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# The audit events of calls that can leak.
_EVENTS = {
    *("open", "socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg"),
    *("os.chmod", "os.chown", "os.link", "os.mkdir", "os.remove", "os.rename", "os.rmdir"),
    *("os.removexattr", "os.setxattr", "os.symlink", "os.truncate", "os.utime", "sqlite3.connect"),
    *("os.kill", "os.killpg", "os.posix_spawn", "os.system", "subprocess.Popen"),
}


class LeakFinder:
    """Finds where the running test's first leak is made."""

    def __init__(self, root: str) -> None:
        self.root = root + "/"
        self.thread = thread_id()
        self.span: spans.Span | None = None
        self.is_asking = False
        self.test_code: CodeType | None = None
        self.test_frame: FrameType | None = None
        # The frames of the call whose verdict is awaited, or that has leaked.
        self.stack: Stack = []
        # The controller tells of a leak only once, so it is kept here until the test's report.
        self.failure: Failure | None = None
        # Python 3.7 has no audit hooks, and so stops in the test's own frame.
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(self._on_audit)

    def begin_test(self, span: spans.Span) -> None:
        self.span = span

    def pytest_runtest_call(self, item: Any) -> None:
        """pytest calls this just before its own hook, which runs the test."""
        attempt(self._await_test_frame, item)

    def _await_test_frame(self, item: Any) -> None:
        from inspect import unwrap

        function: Any = getattr(item, "function", None)
        self.test_code = getattr(unwrap(function), "__code__", None)
        self._update_profile()

    def _on_audit(self, event: str, given: tuple[Any, ...]) -> None:
        if event not in _EVENTS or self.span is None or self.failure or self.is_asking:
            return
        if thread_id() == self.thread and (event != "open" or given[2] & _WRITING):
            attempt(self._watch_call)

    def _watch_call(self) -> None:
        stack = self._stack_from(sys._getframe(3))
        if not stack:
            return
        # An earlier leak, such as another thread's, must not pass for this call's.
        self._ask()
        if self.failure is None and sys.getprofile() in (None, self._on_profile):
            self.stack = stack
        self._update_profile()

    def _stack_from(self, frame: FrameType | None) -> Stack:
        """The frames from the innermost one in the project up to pytest's, or none."""
        stack: Stack = []
        while frame and not frame.f_globals.get("__name__", "").startswith(("_pytest.", "pluggy.")):
            file = frame.f_code.co_filename
            if file.startswith("<testfence_protocol"):
                return []
            if stack or file.startswith(self.root) and "/site-packages/" not in file:
                stack.append((frame, frame.f_lasti, frame.f_lineno))
            frame = frame.f_back
        return stack

    def _ask(self) -> None:
        self.is_asking = True
        try:
            self.failure = spans.take(self.span)
        finally:
            self.is_asking = False
        if self.failure is None:
            self.stack = []

    def _on_profile(self, frame: FrameType, event: str, _: object) -> None:
        if frame.f_code is self.test_code:
            self.test_code, self.test_frame = None, frame
        elif not self.stack or self.failure:
            return
        elif frame is self.stack[0][0] or event == "return" and frame.f_back is self.stack[0][0]:
            attempt(self._ask)
        else:
            return
        self._update_profile()

    def _update_profile(self) -> None:
        """Sets the profile function only while it waits for something, and never over another."""
        is_waiting = self.test_code is not None or self.stack and not self.failure
        if sys.getprofile() in (None, self._on_profile):
            sys.setprofile(self._on_profile if is_waiting else None)

    def with_earlier(self, later: Failure | None) -> Failure | None:
        """All the test's leaks so far, given those that the controller still had."""
        earlier, self.failure = self.failure, None
        if earlier is None:
            self.stack = []
            return later
        if later:
            earlier.message += "\n\n" + later.message
            for kind, count in later.counts.items():
                earlier.counts[kind] = earlier.counts.get(kind, 0) + count
        return earlier

    def exception(self, message: str) -> Any:
        """An error for pdb to stop at: where the leak was made, or else in the test's frame."""
        from _pytest._code import ExceptionInfo

        test = self.test_frame
        # If neither is known, pdb still needs some frame.
        frame = test or eval(compile("sys._getframe()", "<the leak's place>", "eval"), {"sys": sys})
        traceback = None
        for place in self.stack or [(frame, frame.f_lasti, frame.f_lineno)]:
            traceback = TracebackType(traceback, *place)
        assert traceback is not None
        error = AssertionError(message).with_traceback(traceback)
        return ExceptionInfo.from_exc_info((AssertionError, error, traceback))

    def end_phase(self, is_last: bool) -> None:
        """Lets go of the frames, and so of the test's variables."""
        self.test_code, self.test_frame, self.stack = None, None, []
        if is_last:
            self.span = None
        self._update_profile()
