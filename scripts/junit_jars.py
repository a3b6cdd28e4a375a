#!/usr/bin/env python3
"""Builds the jars in controller/adapters/junit, with javac and Debian's junit5 package.

The jars are committed, so that users need no JDK. The same JDK gives the same bytes each time.
"""

import argparse
import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile, ZipInfo

FOLDER = Path(__file__).resolve().parent.parent / "controller/adapters/junit"
LIBRARIES = [
    "junit-jupiter-api",
    "junit-platform-launcher",
    "junit-platform-engine",
    "apiguardian-api",
]
JAVAC = ["javac", "--release", "8", "-proc:none", "-implicit:none", "-encoding", "UTF-8"]
SERVICES = "META-INF/services"

# Every jar has this class too.
SHARED = FOLDER / "Protocol.java"
MANIFEST = "Manifest-Version: 1.0\nPremain-Class: testfence.Agent\nCan-Retransform-Classes: true\n"

# Each source file, with the files that its jar holds beside its classes.
RESOURCES = {
    "Agent.java": {"META-INF/MANIFEST.MF": MANIFEST},
    "Failer.java": {f"{SERVICES}/org.junit.jupiter.api.extension.Extension": "testfence.Failer\n"},
    "Listener.java": {
        f"{SERVICES}/org.junit.platform.launcher.TestExecutionListener": "testfence.Listener\n"
    },
}


def jar_of(source: Path) -> Path:
    return source.with_name(f"{source.stem.lower()}.jar")


def fingerprint(source: Path) -> bytes:
    """A hash of a jar's inputs, for its comment. Unlike classes, it is the same on any JDK."""
    recipe = repr((JAVAC, RESOURCES[source.name])).encode()
    return hashlib.sha256(recipe + source.read_bytes() + SHARED.read_bytes()).hexdigest().encode()


def compile_classes(source: Path) -> dict[str, bytes]:
    class_path = ":".join(f"/usr/share/java/{name}.jar" for name in LIBRARIES)
    with tempfile.TemporaryDirectory() as out:
        subprocess.run([*JAVAC, "-cp", class_path, "-d", out, source, SHARED], check=True)
        classes = Path(out).rglob("*.class")
        return {str(path.relative_to(out)): path.read_bytes() for path in classes}


def build(source: Path) -> None:
    entries = {name: text.encode() for name, text in RESOURCES[source.name].items()}
    entries.update(compile_classes(source))
    with ZipFile(jar_of(source), "w") as jar:
        jar.comment = fingerprint(source)
        for name, content in sorted(entries.items()):
            # A bare ZipInfo has a fixed date and no compression.
            jar.writestr(ZipInfo(name), content)


def check(source: Path) -> None:
    with ZipFile(jar_of(source)) as jar:
        if jar.comment != fingerprint(source):
            sys.exit(f"{jar_of(source).name} is out of date: run scripts/junit_jars.py")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if a jar is out of date")
    action = check if parser.parse_args().check else build
    for name in RESOURCES:
        action(FOLDER / name)


if __name__ == "__main__":
    main()
