"""The machines, their kernels' settings, and the tests that run under each."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Processor:
    debian: str
    rust: str
    qemu: str
    board: str
    console: str


ARM64 = Processor("arm64", "aarch64-unknown-linux-gnu", "qemu-system-aarch64", "virt", "ttyAMA0")
X86_64 = Processor("amd64", "x86_64-unknown-linux-gnu", "qemu-system-x86_64", "pc", "ttyS0")


@dataclass(frozen=True)
class Machine:
    name: str
    processor: Processor
    cpu: str


MACHINES = [
    Machine("arm64", ARM64, "cortex-a72"),
    Machine("x86-64", X86_64, "qemu64"),
]

USERS = ["root", "ordinary"]

# Filters for the tests.
TABLES = ["leaks::", "rules::allowed::", "lanes::this_kernel::"]
SHADOW_MODE = ["shadow::"]
READING = ["source_lines::", "pytest::attached::", "lanes::coverage::", "lanes::unreadable::"]
# These drive npm and sccache, which a guest does not have.
LEFT_OUT = ["shadow::allowed::npm_", "shadow::overlay::a_build_daemon_"]


@dataclass(frozen=True)
class Setting:
    """`tests/support/kernel.rs` tells the tests what to expect under each."""

    name: str
    sysctls: list[str]
    # The filters of the tests that run when the command line gives none.
    tests: list[str]


SETTINGS = [
    # Each of the others is laid over this one.
    Setting(
        "plain",
        [
            "kernel.yama.ptrace_scope=0",
            "kernel.unprivileged_userns_clone=1",
            "user.max_user_namespaces=10000",
        ],
        TABLES + SHADOW_MODE,
    ),
    Setting("yama-1", ["kernel.yama.ptrace_scope=1"], TABLES + SHADOW_MODE + READING),
    Setting("yama-2", ["kernel.yama.ptrace_scope=2"], TABLES),
    Setting(
        "no-user-namespaces",
        ["kernel.unprivileged_userns_clone=0", "user.max_user_namespaces=0"],
        TABLES,
    ),
]
