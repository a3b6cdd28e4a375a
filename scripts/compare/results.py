"""Reads each test's result from what a runner wrote."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Callable, Iterator, Tuple
from xml.etree import ElementTree

#: Each test's name, with the runner's word for its result.
Results = Iterator[Tuple[str, str]]

PASSED = {"passed", "pass", "ok", ".", "xfail", "expected failure"}
SKIPPED = {"skipped", "skip", "ignored", "pending", "todo", "disabled", "s"}


def junit(text: str) -> Results:
    for case in ElementTree.fromstring(text).iter("testcase"):
        tags = {child.tag for child in case}
        name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
        if tags & {"failure", "error"}:
            yield name, "failed"
        else:
            yield name, "skipped" if "skipped" in tags else "passed"


def jest(text: str) -> Results:
    for file in json.loads(text)["testResults"]:
        for test in file["assertionResults"]:
            yield f"{file['name']} > {test['fullName']}", test["status"]


def rspec(text: str) -> Results:
    for example in json.loads(text)["examples"]:
        yield example["id"], example["status"]


def cargo(log: str) -> Results:
    yield from re.findall(r"^test (.+) \.\.\. (ok|FAILED|ignored)", log, re.MULTILINE)


def nextest(log: str) -> Results:
    run = log.partition(" Summary [")[0]
    for word, name in re.findall(r"^ +([A-Z]+) \[ *[\d.]+s\] (?:\(.*?\) )?(.+)", run, re.MULTILINE):
        yield name, word


def go(log: str) -> Results:
    for line in log.splitlines():
        event = json.loads(line) if line.startswith('{"Time"') else {}
        if "Test" in event and event["Action"] in ("pass", "fail", "skip"):
            yield f"{event['Package']} {event['Test']}", event["Action"]


def unittest(log: str) -> Results:
    """A test's own output may come between its name and its result."""
    for block in re.split(r"^(?=\w+ \(\w+\.[\w.]+\))", log, flags=re.MULTILINE)[1:]:
        words = "ok|FAIL|ERROR|skipped|expected failure|unexpected success"
        result = re.search(rf"(?:\.\.\. |^)({words})(?: ['\"].*)?$", block, re.MULTILINE)
        yield block.partition(")")[0] + ")", result[1] if result else "failed"


def minitest(log: str) -> Results:
    pattern = r"^(\S[^\n]*?#test_[^\n]*?) = .*?\d+\.\d+ s = ([.FES])$"
    yield from re.findall(pattern, log, re.MULTILINE | re.DOTALL)


def automake(log: str) -> Results:
    for word, name in re.findall(r"^(X?PASS|X?FAIL|SKIP|ERROR): (\S+)", log, re.MULTILINE):
        yield name, word


def tap(log: str) -> Results:
    """A description often holds a temp name or a process id, so a test is known by its number."""
    for word, number, rest in re.findall(r"^ *(ok|not ok) (\d+)(.*)", log, re.MULTILINE):
        yield number, "skipped" if re.search(r" # (skip|todo)", rest, re.IGNORECASE) else word


def prove(log: str) -> Results:
    _, *parts = re.split(r"^(\S+\.t) \.+ ", log, flags=re.MULTILINE)
    for file, lines in zip(parts[::2], parts[1::2]):
        for number, word in tap(lines):
            yield f"{file} {number}", word


#: The formats that a runner writes to the file `$RESULTS`.
FILE_READERS: dict[str, Callable[[str], Results]] = {"junit": junit, "jest": jest, "rspec": rspec}
#: The formats that a runner prints.
LOG_READERS: dict[str, Callable[[str], Results]] = {
    "automake": automake,
    "cargo": cargo,
    "go": go,
    "minitest": minitest,
    "nextest": nextest,
    "prove": prove,
    "tap": tap,
    "unittest": unittest,
}


def read_results(form: str, file: Path, log: Path) -> dict[str, str]:
    """Maps each test to passed, failed or skipped. It is empty where nothing could be read."""
    try:
        if form in FILE_READERS:
            found = list(FILE_READERS[form](file.read_text(errors="replace")))
        else:
            found = list(LOG_READERS[form](log.read_text(errors="replace")))
    except (FileNotFoundError, ValueError, ElementTree.ParseError):
        return {}
    results: dict[str, str] = {}
    for name, word in found:
        test, count = name, 1
        while test in results:
            count += 1
            test = f"{name} ({count})"
        if word.lower() in PASSED:
            results[test] = "passed"
        else:
            results[test] = "skipped" if word.lower() in SKIPPED else "failed"
    return results
