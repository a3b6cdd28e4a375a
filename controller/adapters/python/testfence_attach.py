"""Puts this process under guard while `pytest.main()` runs. `run/attached/` is the other side.

The pytest plugin loads this file by itself, so it imports no other adapter in the usual way.
"""

from __future__ import annotations

import ctypes
import errno
import json
import os
import signal
import socket
import struct
import sys
import tempfile
from contextlib import suppress
from types import ModuleType
from typing import Any

_PR_SET_NO_NEW_PRIVS = 38
_PR_SET_PTRACER = 0x59616D61
_SECCOMP_SET_MODE_FILTER = 1
# TSYNC and TSYNC_ESRCH cover the threads that exist already; NEW_LISTENER and SPEC_ALLOW are as in
# `os/linux/seccomp.rs`.
_FILTER_FLAGS = 1 | 16 | 8 | 4
_WAIT_KILLABLE_RECV = 32
_OWN_ERROR = 125
_WHY_NO_FILTER = {
    errno.EBUSY: "another seccomp listener is installed, as on WSL2, or in a child of a program "
    "that has called pytest.main()",
    errno.EPERM: "seccomp is forbidden here, as in some containers",
    errno.EINVAL: "it needs Linux 5.9 or later, with seccomp user notification",
    errno.ESRCH: "one of the program's threads has a seccomp filter of its own",
}

_libc = ctypes.CDLL(None)
# By its library's name, since the shim of a run that has ended would replace the handover's pass.
# musl has no file of that name, but its loader takes any `libc.*` to mean itself.
_syscall = ctypes.CDLL("libc.so.6", use_errno=True).syscall
_syscall.restype = ctypes.c_long


def _words(*values: int) -> list[ctypes.c_ulong]:
    """ctypes would pass plain numbers as 32 bits."""
    return [ctypes.c_ulong(value) for value in values]


def _system_call(*values: int) -> int:
    result: int = _syscall(*_words(*values))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _buffer(content: bytes) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(content, len(content))


def _send(channel: socket.socket, message: dict[str, Any]) -> None:
    channel.sendall(json.dumps(message).encode() + b"\n", socket.MSG_NOSIGNAL)


def _send_descriptor(channel: socket.socket, descriptor: int) -> None:
    rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", descriptor))
    channel.sendmsg([b"\0"], [rights], socket.MSG_NOSIGNAL)


def _receive(channel: socket.socket) -> Any:
    with channel.makefile("rb") as file:
        line = file.readline()
    if not line.endswith(b"\n"):
        raise ConnectionError("testfence has ended, and has said why on standard error")
    return json.loads(line)


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair()
    # The program may have set a default time-out, or gevent may have made sockets non-blocking.
    ours.setblocking(True)
    os.set_blocking(theirs.fileno(), True)
    return ours, theirs


class Attachment:
    """This process, once it has the filter. It can then have any number of runs, one at a time."""

    def __init__(self, resident: socket.socket, script: str) -> None:
        self.resident = resident
        self.adapter = _Adapter(os.path.dirname(script))
        self.disables_setuid = False
        # A `struct msghdr`. The controller also reads it, to find out whether it may.
        self.message = ctypes.create_string_buffer(struct.calcsize("PIPNPNi0P"))
        self._hand_over_filter()

    def _hand_over_filter(self) -> None:
        number, address = self.resident.fileno(), ctypes.addressof(self.message)
        _send(self.resident, {"socket": number, "message": address})
        offer = _receive(self.resident)
        listener = self._install(offer["seccomp"], offer["instructions"])
        try:
            # Python's own `sendmsg` has no pass, and would wait for the listener that it sends.
            byte = _buffer(b"\0")
            vector = _buffer(struct.pack("PN", ctypes.addressof(byte), 1))
            header = (socket.CMSG_LEN(4), socket.SOL_SOCKET, socket.SCM_RIGHTS)
            rights = _buffer(struct.pack("Niii0P", *header, listener))
            fields = (0, 0, ctypes.addressof(vector), 1, ctypes.addressof(rights), len(rights), 0)
            self.message.raw = struct.pack("PIPNPNi0P", *fields)
            flags = socket.MSG_NOSIGNAL
            _system_call(offer["sendmsg"], number, address, flags, 0, 0, offer["pass"])
        finally:
            # With no other copy, trapped calls fail once testfence has died, and so never hang.
            os.close(listener)

    def _install(self, seccomp: int, instructions: list[list[int]]) -> int:
        """Puts every thread under the filter, and returns its listener."""
        code = _buffer(b"".join(struct.pack("HBBI", *fields) for fields in instructions))
        program = _buffer(struct.pack("HP", len(instructions), ctypes.addressof(code)))
        flags = _FILTER_FLAGS | _WAIT_KILLABLE_RECV
        while True:
            try:
                return _system_call(
                    seccomp, _SECCOMP_SET_MODE_FILTER, flags, ctypes.addressof(program)
                )
            except OSError as error:
                if error.errno == errno.EINVAL and flags != _FILTER_FLAGS:
                    flags = _FILTER_FLAGS
                elif error.errno == errno.EACCES and not self.disables_setuid:
                    _libc.prctl(*_words(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
                    self.disables_setuid = True
                else:
                    why = _WHY_NO_FILTER.get(error.errno or 0, error.strerror)
                    raise OSError(f"a running program needs the kernel lane: {why}") from error

    def begin(self, plugins: Any) -> Run:
        """Guards the process, and registers the adapter with pytest's plugin manager."""
        channel, theirs = _socket_pair()
        run = Run(channel, self.adapter)
        try:
            with theirs:
                _send_descriptor(self.resident, theirs.fileno())
            run.start(self.disables_setuid)
            self.adapter.enter(plugins)
        except BaseException:
            run.release()
            raise
        return run


class Run:
    """One `pytest.main()` under guard."""

    def __init__(self, channel: socket.socket, adapter: _Adapter) -> None:
        self.channel, self.adapter = channel, adapter
        self.variables_before: dict[bytes, bytes | None] = {}
        self.temp_before = tempfile.tempdir
        self.has_reader = False

    def start(self, disables_setuid: bool) -> None:
        for stream in (1, 2):
            _send_descriptor(self.channel, stream)
        environment = [(list(name), list(value)) for name, value in os.environb.items()]
        _send(self.channel, {"environment": environment})
        prepared = _receive(self.channel)
        if prepared["reader"]:
            self._let_read(prepared["controller"], os.fsdecode(bytes(prepared["reader"])))
        _send(self.channel, {"debugger": _debugger(), "disables_setuid": disables_setuid})
        for name, value in _receive(self.channel)["variables"]:
            self.variables_before.setdefault(bytes(name), os.environb.get(bytes(name)))
            _set_variable(bytes(name), None if value is None else bytes(value))
        if b"TMPDIR" in self.variables_before:
            tempfile.tempdir = None

    def _let_read(self, controller: int, library: str) -> None:
        """Under Yama, only an ancestor may read a process's memory, and the controller is none."""
        self.has_reader = True
        _libc.prctl(*_words(_PR_SET_PTRACER, controller, 0, 0, 0))
        read_memory = ctypes.CDLL(library).testfence_read_memory
        ours, theirs = _socket_pair()
        with ours, theirs:
            os.set_blocking(ours.fileno(), True)
            thread = ctypes.c_ulong()
            # The thread starts with this mask, and so takes none of the program's signals.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            argument = ctypes.c_void_p(ours.fileno())
            failure = _libc.pthread_create(ctypes.byref(thread), None, read_memory, argument)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            if failure:
                raise OSError(f"a thread can't be started: {os.strerror(failure)}")
            _libc.pthread_detach(thread)
            ours.detach()
            _send_descriptor(self.channel, theirs.fileno())

    def end(self, status: int) -> int:
        """Has the report printed, and returns the run's status, given the tests' own."""
        for stream in (sys.stdout, sys.stderr):
            with suppress(AttributeError, OSError, ValueError):
                stream.flush()
        try:
            # A status must fit in a byte, and one that is not 0 must not become so.
            _send(self.channel, {"status": status if 0 <= status <= 255 else 1})
            run_status: int = _receive(self.channel)["status"]
        except OSError:
            run_status = _OWN_ERROR
            lost = "testfence: the controller died, so there is no report; from then on, this "
            os.write(2, f"{lost}program's writes, connections and execs are refused\n".encode())
        finally:
            self.release()
        return status or run_status

    def release(self) -> None:
        self.channel.close()
        self.adapter.leave()
        for name, value in self.variables_before.items():
            _set_variable(name, value)
        if b"TMPDIR" in self.variables_before:
            tempfile.tempdir = self.temp_before
        if self.has_reader:
            _libc.prctl(*_words(_PR_SET_PTRACER, 0, 0, 0, 0))


def _set_variable(name: bytes, value: bytes | None) -> None:
    if value is None:
        os.environb.pop(name, None)
    else:
        os.environb[name] = value


def _debugger() -> tuple[str, str] | None:
    """Where debugged subprocesses connect to. debugpy and PyCharm's debugger are both pydevd."""
    holder = getattr(sys.modules.get("pydevd"), "SetupHolder", None)
    setup = getattr(holder, "setup", None) or {}
    return (str(setup.get("client") or ""), str(setup["port"])) if setup.get("port") else None


class _Adapter:
    """The ordinary adapter, which a wrapped command gets from `sitecustomize`."""

    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.imports: Any = None
        self.plugins: tuple[str, ...] = ()

    def enter(self, manager: Any) -> None:
        config: Any = sys.modules["_pytest.config"]
        if self.imports is None:
            # The variables of a run that has ended may have brought it in.
            if manager.has_plugin("testfence_pytest"):
                return
            before = len(config.default_plugins)
            self._load()
            self.plugins = config.default_plugins[before:]
        else:
            self.imports.load("testfence_spans").forget()
            config.default_plugins += self.plugins
        for name in self.plugins:
            manager.register(self.imports.load(name), name)

    def _load(self) -> None:
        self.imports = ModuleType("testfence_imports")
        with open(f"{self.directory}/testfence_imports.py", "rb") as file:
            code = compile(file.read(), "<testfence_imports, as importlib._bootstrap>", "exec")
        exec(code, vars(self.imports))
        self.imports.start(self.imports, self.directory)
        self.imports.attach_to_loaded_runners()

    def leave(self) -> None:
        """The next `pytest.main()` must not load the plugins before its run has begun."""
        config: Any = sys.modules["_pytest.config"]
        others = (name for name in config.default_plugins if name not in self.plugins)
        config.default_plugins = tuple(others)
