"""Checks a macOS build of the shim against its source, and the source against Apple's SDK.

    scripts/cross python3 scripts/check_macos.py LIBRARY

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


class Hook(NamedTuple):
    name: str
    fixed_arguments: int
    is_variadic: bool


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


def kernel_exports() -> set[str]:
    ask = ["python3", "-c", "import ziglang; print(ziglang.__path__[0])"]
    zig = Path(subprocess.check_output(ask, text=True).strip())
    libraries = (zig / "lib/libc/darwin/libSystem.tbd").read_text().split("install-name:")
    kernel = next(text for text in libraries if "libsystem_kernel" in text.splitlines()[0])
    return set(re.findall(r"[ ']_([\w$]+)", kernel))


def check_list(hooks: list[Hook]) -> Iterator[str]:
    names, exports = {hook.name for hook in hooks}, kernel_exports()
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


def main(path: Path) -> int:
    hooks = listed_hooks()
    # It warns of the empty list of exports, and the shim needs none.
    lief.logging.disable()
    library: Any = lief.parse(str(path))
    if library is None:
        sys.exit(f"{path} is not a library")
    is_arm = library.header.cpu_type.name == "ARM64"
    faults = [
        *check_list(hooks),
        *check_library(library, hooks, is_arm),
        *check_headers(hooks, "aarch64" if is_arm else "x86_64"),
    ]
    for fault in faults:
        print(f"{path}: {fault}", file=sys.stderr)
    if not faults:
        print(f"{path}: all {len(hooks)} hooks are in the interpose table")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
