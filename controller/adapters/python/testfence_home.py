"""The throwaway home of one pytest process, which is put back as it was after each test."""

from __future__ import annotations

import os
import stat

# A folder with more entries than this, such as a virtualenv, is too slow to check after each test.
LARGEST_FOLDER = 2000
# The home, and the folders in it that all tools share. What is in them is counted folder by folder.
COMMON_FOLDERS = ("", "/.cache", "/.config", "/.local", "/.local/share", "/.local/state")
# A file's times are coarse. If it changed this lately, it can change again without showing it.
CLOCK_TICK_NS = 20_000_000


class Home:
    """One process's home. Its path never changes, and each test's changes to it are undone."""

    def __init__(self, workspace: str) -> None:
        import tempfile

        self.path = workspace + "/home"
        self.claim: str | None = workspace + "/home-in-use"
        self.backups = tempfile.mkdtemp(prefix="backups-", dir=workspace)
        self.large_folders: set[str] = set()
        self.saved: dict[str, Entry] = {}
        try:
            os.mkdir(self.claim)
        except FileExistsError:
            # Another pytest, such as xdist's first process, has the run's home.
            self.claim = None
            self.move_to(tempfile.mkdtemp(prefix="home-", dir=workspace))

    def move_to(self, copy: str) -> None:
        import re
        import shutil
        from contextlib import suppress

        # A socket can't be copied, and the other process may be at work.
        with suppress(shutil.Error):
            shutil.copytree(self.path, copy, symlinks=True, dirs_exist_ok=True)
        mention = re.compile(re.escape(self.path) + r"(?![\w-])")
        for name, value in list(os.environ.items()):
            if mention.search(value):
                os.environ[name] = mention.sub(lambda _: copy, value)
        self.path = copy

    def release(self) -> None:
        _remove(self.backups)
        if self.claim:
            _remove(self.claim)

    def save(self) -> bool:
        """Notes how the home is, and says whether that worked. Only changed files are copied."""
        try:
            # The suite has chosen a home of its own, or pyfakefs has hidden this one.
            if os.environ.get("HOME") != self.path or not os.path.isdir(self.backups):
                return False
            found = self.scan(None)
            for path, entry in found.items():
                entry.back_up(path, self.saved.pop(path, None), self.backups)
            self.saved = found
        except Exception:
            # A suite may have replaced any function by a mock.
            return False
        return True

    def restore(self) -> None:
        from contextlib import suppress

        with suppress(Exception):
            found, saved = self.scan(self.saved), self.saved
            changed = [
                path
                for path in sorted({*saved, *found})
                if path not in saved or path not in found or saved[path].differs(path, found[path])
            ]
            in_use = self.paths_in_use(changed)
            lost = {path for path in changed if path in saved and not saved[path].can_be_put_back()}
            changed = [path for path in changed if not path.startswith(in_use) and path not in lost]
            # All removals come first, so that none follows a symlink that has been put back.
            for path in changed:
                if path in found and not (
                    path in saved and saved[path].is_folder and found[path].is_folder
                ):
                    _remove(path)
            for path in filter(saved.__contains__, changed):
                with suppress(OSError):
                    saved[path].put_back(path)

    def scan(self, saved: dict[str, Entry] | None) -> dict[str, Entry]:
        """Lists the home. After a test, it looks only into the folders that are in `saved`."""
        found: dict[str, Entry] = {}
        common = [self.path + folder for folder in COMMON_FOLDERS]

        def visit(path: str, most: float) -> None:
            try:
                found[path] = Entry(path)
                is_new = saved is not None and not (path in saved and saved[path].is_folder)
                if not found[path].is_folder or is_new or path in self.large_folders:
                    return
                names = os.listdir(path)
            except OSError:
                return
            for child in (f"{path}/{name}" for name in names):
                size = len(found)
                if size > most:
                    return
                if saved is not None or path not in common or child in common:
                    visit(child, most)
                    continue
                visit(child, size + LARGEST_FOLDER)
                if len(found) > size + LARGEST_FOLDER:
                    self.large_folders.add(child)
                    while len(found) > size + 1:
                        found.popitem()

        visit(self.path, float("inf"))
        return found

    def paths_in_use(self, changed: list[str]) -> tuple[str, ...]:
        """The starts of the paths that can't be put back safely, such as a shared server's data."""
        from glob import glob

        common = [self.path + folder for folder in COMMON_FOLDERS]
        # The usual change is a new entry in a common folder, which nothing older depends on.
        if all(path not in self.saved and os.path.dirname(path) in common for path in changed):
            return ()
        in_use = []
        for link in glob("/proc/[0-9]*/fd/*") + glob("/proc/[0-9]*/cwd"):
            try:
                path = os.readlink(link)
            except OSError:
                continue
            if path not in self.saved or path in common:
                continue
            if not self.saved[path].is_folder:
                # This also covers the files beside a database, such as `data.db-wal`.
                in_use.append(path)
            folder = path if self.saved[path].is_folder else os.path.dirname(path)
            if folder not in common and not link.startswith(f"/proc/{os.getpid()}/"):
                in_use.append(folder + "/")
        return tuple(in_use)


class Entry:
    """A file, a folder or a symlink, as it was at one moment."""

    def __init__(self, path: str) -> None:
        found = os.lstat(path)
        self.mode = found.st_mode
        self.is_folder = stat.S_ISDIR(self.mode)
        self.changed = found.st_ctime_ns
        self.version = (found.st_ino, found.st_size, found.st_mtime_ns, self.changed)
        self.target = os.readlink(path) if stat.S_ISLNK(self.mode) else None
        self.backup = ""
        self.is_recent = False

    def back_up(self, path: str, earlier: Entry | None, backups: str) -> None:
        import shutil
        import time

        if not stat.S_ISREG(self.mode):
            return
        if earlier and earlier.backup and not earlier.differs(path, self):
            self.backup = earlier.backup
        else:
            self.backup = (
                earlier.backup
                if earlier and earlier.backup
                else f"{backups}/{os.urandom(12).hex()}"
            )
            _remove(self.backup)
            try:
                shutil.copy2(path, self.backup)
            except OSError:
                self.backup = ""
        self.is_recent = time.clock_gettime_ns(time.CLOCK_REALTIME) - self.changed < CLOCK_TICK_NS

    def differs(self, path: str, now: Entry) -> bool:
        if (self.mode, self.target) != (now.mode, now.target):
            return True
        if not self.backup or (self.version == now.version and not self.is_recent):
            return False
        if self.version[1:3] != now.version[1:3]:
            return True
        with open(path, "rb") as file, open(self.backup, "rb") as backup:
            return any(
                piece != backup.read(len(piece)) for piece in iter(lambda: file.read(1 << 20), b"")
            )

    def can_be_put_back(self) -> bool:
        return self.is_folder or self.target is not None or self.backup != ""

    def put_back(self, path: str) -> None:
        import shutil

        if self.is_folder:
            os.makedirs(path, exist_ok=True)
            os.chmod(path, stat.S_IMODE(self.mode))
        elif self.target is not None:
            os.symlink(self.target, path)
        else:
            shutil.copy2(self.backup, path)


def _remove(path: str) -> None:
    """Removes a file or a tree if it can, read-only folders too, and never follows a symlink."""
    from contextlib import suppress

    with suppress(OSError):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            os.chmod(path, 0o700)
            for name in os.listdir(path):
                _remove(f"{path}/{name}")
            os.rmdir(path)
        else:
            os.unlink(path)
