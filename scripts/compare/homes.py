"""Makes a used home, and tells what a run changed in a home."""

from __future__ import annotations

from pathlib import Path

from .sandbox import copy_tree

#: Files that most developers have. Each is put in the home with a dot before its name.
DOTFILES = Path(__file__).with_name("dotfiles")


def make_used_home(left_by_a_run: Path, used: Path) -> None:
    copy_tree(left_by_a_run, used)
    for file in DOTFILES.rglob("*"):
        destination = used / f".{file.relative_to(DOTFILES)}"
        if file.is_file() and not destination.exists():
            destination.parent.mkdir(parents=True, exist_ok=True)
            destination.write_bytes(file.read_bytes())


def snapshot(home: Path) -> dict[str, tuple[int, ...]]:
    """Maps each path, such as `~/.profile`, to what a write would change about it."""
    found: dict[str, tuple[int, ...]] = {}
    for path in home.rglob("*"):
        status = path.lstat()
        content = () if path.is_dir() else (status.st_size, status.st_mtime_ns)
        found[f"~/{path.relative_to(home)}"] = (status.st_mode, *content)
    return found


def changed_paths(before: dict[str, tuple[int, ...]], home: Path) -> list[str]:
    after = snapshot(home)
    return sorted(path for path in {*before, *after} if before.get(path) != after.get(path))
