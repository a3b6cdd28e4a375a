"""Checks a macOS build against its source, and the source against Apple's SDK.

    scripts/cross python3 scripts/check_macos.py TESTFENCE SHIM DETECTOR

The headers and libSystem's list of exports are the ones that zig ships.
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import lief  # type: ignore[import-not-found, unused-ignore]

ROOT = Path(__file__).resolve().parent.parent

HEADERS = """
    stddef.h copyfile.h fcntl.h netdb.h signal.h spawn.h stdio.h stdlib.h unistd.h mach-o/fat.h
    mach-o/loader.h sys/clonefile.h sys/proc_info.h sys/socket.h sys/stat.h sys/time.h
"""

# Declared only in XNU's own sources, or in the one header that zig leaves out.
UNDECLARED = re.compile(r"__\w+_extended|guarded_\w+|\w+xattr")

# Hooked on Linux and exported by libsystem_kernel, yet rightly not hooked here.
NOT_NEEDED = {
    *("shm_open", "shm_unlink", "sem_open", "sem_unlink"),  # These make no file.
    *("chroot", "mount", "pivot_root"),  # There are no mount namespaces.
    *("__open", "__connect"),  # Here they are what the hooked functions call.
    "fork",  # On Linux it only saves each child a mapping.
    "access",  # On Linux it only offers a message to the journal.
    "syscall",  # Deprecated, and Apple promises no numbers.
}

# The controller is a fork with no exec. These parts of libSystem work there.
SAFE_AFTER_FORK = re.compile(
    r"lib(system_(kernel|c|m|malloc|platform|pthread)|dyld|unwind|copyfile|compiler_rt)"
)

# What else the binary may import. The rest of these libraries talks to system services.
ALSO_SAFE = {
    *("getaddrinfo", "freeaddrinfo", "gai_strerror"),  # Only `testfence look-up` calls these.
    "getpwuid_r",  # Only the front calls it, before the fork.
    *("getifaddrs", "freeifaddrs"),  # These only read a sysctl.
    *("CCRandomGenerateBytes", "_availability_version_check"),  # These stay in the process.
    # Rust parks a thread on these. The front has one thread, so the fork inherits none in use.
    *("dispatch_semaphore_create", "dispatch_semaphore_signal", "dispatch_semaphore_wait"),
    *("dispatch_release", "dispatch_time"),
}


class Hook(NamedTuple):
    name: str
    fixed_arguments: int
    is_variadic: bool


DETECTOR_HOOKS = [Hook("execve", 3, False), Hook("posix_spawn", 6, False)]


def source(folder: str) -> str:
    return "\n".join(path.read_text() for path in sorted((ROOT / folder).rglob("*.rs")))


def listed_hooks() -> list[Hook]:
    entry = r'fn (\w+(?: \| "[^"]+")*) \(([^)]*)\)(, mode in)?'
    entries = re.findall(entry, source("shim/src/os/macos/hooks"))
    return [
        Hook(name, arguments.count(": "), bool(mode))
        for names, arguments, mode in entries
        for name in re.findall(r"[\w$]+", names)
    ]


def system_exports() -> dict[str, set[str]]:
    """The names that each part of libSystem exports."""
    ask = ["python3", "-c", "import ziglang; print(ziglang.__path__[0])"]
    zig = Path(subprocess.check_output(ask, text=True).strip())
    libraries = (zig / "lib/libc/darwin/libSystem.tbd").read_text().split("install-name:")[1:]
    return {
        Path(text.split("'")[1]).stem: set(re.findall(r"[ ']_([\w$]+)", text)) for text in libraries
    }


def check_forking(binary: Any) -> Iterator[str]:
    imports = {symbol.name[1:] for symbol in binary.imported_symbols}
    for library, exports in system_exports().items():
        if not SAFE_AFTER_FORK.fullmatch(library):
            for name in sorted(imports & exports - ALSO_SAFE):
                yield f"it imports {name} from {library}, which may be unsafe after a fork"
    for command in binary.libraries:
        if ".framework/" in command.name:
            yield f"it needs {command.name}, and no framework is safe after a fork"


def check_list(hooks: list[Hook]) -> Iterator[str]:
    names, exports = {hook.name for hook in hooks}, system_exports()["libsystem_kernel"]
    entries = re.findall(r"fn ([\w |]+) \(", source("shim/src/os/linux/hooks"))
    on_linux = {name.strip() for entry in entries for name in entry.split("|")}
    for name in sorted(exports - names):
        if name.split("$")[0] in names:
            yield f"{name} is another form of a hooked function, but has no hook"
        elif name in on_linux - NOT_NEEDED:
            yield f"{name} has a hook on Linux, but none on macOS"


def check_library(library: Any, hooks: list[Hook], is_arm: bool) -> Iterator[str]:
    def number(address: int, size: int) -> int:
        content = library.get_content_from_virtual_address(address, size)
        return int.from_bytes(bytes(content), "little")

    table, text = library.get_section("__interpose"), library.get_section("__text")
    if table is None or not table.segment_name.startswith("__DATA"):
        yield "there is no __DATA,__interpose section"
        return
    imports = {binding.address: binding.symbol.name[1:] for binding in library.bindings}
    pairs = range(table.virtual_address, table.virtual_address + table.size, 16)
    built = [(imports.get(pair + 8, "a pair with no import"), number(pair, 8)) for pair in pairs]
    names, listed = sorted(name for name, _ in built), sorted(hook.name for hook in hooks)
    if names != listed or len(set(names)) != len(names):
        yield f"the table differs from the list, or repeats itself: {set(names) ^ set(listed)}"
        return

    for hook in hooks:
        code = dict(built)[hook.name]
        load_from_stack = 0xB94003E0 + hook.fixed_arguments  # ldr wN, [sp]
        if not text.virtual_address <= code < text.virtual_address + text.size:
            yield f"the hook for {hook.name} is not in the library's code"
        elif is_arm and hook.is_variadic and number(code, 4) != load_from_stack:
            yield f"the hook for {hook.name} does not load its mode from the stack"
    for command in library.libraries:
        if command.command.name == "LOAD_DYLIB" and not command.name.startswith("/usr/lib/"):
            yield f"it needs {command.name}, which is no part of macOS"
    if not any(
        section.name in ("__mod_init_func", "__init_offsets") for section in library.sections
    ):
        yield "it has no constructor"
    # The file's own size is mostly padding to pages of 16 KiB.
    if sum(section.size for section in library.sections) > 128 * 1024:
        yield "its code and data are over 128 KiB"
    # From macOS 27 on, dyld would end every program that it is inserted into.
    if library.symbol_command.strings_offset % 8 != 0:
        yield "its string table is misaligned, as Rust's stripping can leave it"
    if is_arm and not library.has_code_signature:
        yield "it has no signature, without which arm64 loads nothing"


def check_headers(hooks: list[Hook], architecture: str) -> Iterator[str]:
    """Has the C compiler confirm the constants marked `// C:`, and each hook's arguments."""
    rust = "".join(map(source, ["policy/src", "shim/src/os/macos", "controller/src/os/macos"]))
    lines = [f"#include <{header}>" for header in HEADERS.split()]
    for name, value, meaning in re.findall(r"const (\w+): \w+ = (\w+); // C: (.+)", rust):
        lines.append(f'_Static_assert((unsigned)({meaning}) == {int(value, 0)}u, "{name}");')
    lines.append("void calls(void) {")
    for hook in hooks:
        if not UNDECLARED.fullmatch(hook.name):
            zeros = ", ".join("0" * hook.fixed_arguments)
            lines.append(f"{hook.name.split('$')[0]}({zeros}{', 0, 0' * hook.is_variadic});")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "sdk.c").write_text("\n".join([*lines, "}\n"]))
        compiler = ["python3", "-m", "ziglang", "cc", "-target", f"{architecture}-macos"]
        command = [*compiler, "-Wno-nonnull", "-Wno-deprecated-declarations", "-c", "sdk.c"]
        if subprocess.run(command, cwd=scratch).returncode != 0:
            yield "the source disagrees with Apple's headers"


def parse(path: str) -> Any:
    return lief.parse(path) or sys.exit(f"{path} is not a Mach-O file")


def main(binary: str, shim: str, detector: str) -> int:
    hooks = listed_hooks()
    # It warns of the empty list of exports, and the libraries need none.
    lief.logging.disable()
    is_arm = parse(shim).header.cpu_type.name == "ARM64"
    faults = {
        binary: [*check_forking(parse(binary))],
        shim: [
            *check_list(hooks),
            *check_library(parse(shim), hooks, is_arm),
            *check_headers(hooks, "aarch64" if is_arm else "x86_64"),
        ],
        detector: [*check_library(parse(detector), DETECTOR_HOOKS, is_arm)],
    }
    for path, found in faults.items():
        for fault in found:
            print(f"{path}: {fault}", file=sys.stderr)
    if any(faults.values()):
        return 1
    print(f"all {len(hooks)} hooks of the shim, and the detector's, are in their interpose tables")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 4 else __doc__)
