"""Every command in README.md and docs/ parses, and those that need no cluster run."""

import re
import shlex
import shutil
from itertools import takewhile
from pathlib import Path

import pytest
from cyclopts import MissingArgumentError

from kubehop.cli.app import command_first, tree
from tests.cli.test_commands import CONFIG, NEW, NODES, OLD
from tests.plan.example import PATH as SNAPSHOT

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
PROGRAM = r"(?:sudo )?(?:\w+=\S+ )*(?:(?:\S*/)?kubehop|kubectl hop) (.+)"


def written(text):
    """Each command line, and whether it is whole. Prose may name a command with no arguments."""
    for language, block in FENCE.findall(text):
        prompt = r"(?:\$ )?" if language in ("sh", "bash", "shell") else r"(?:\$|Example:) "
        for line in re.findall(rf"(?m)^ *{prompt}{PROGRAM}", block.replace("\\\n", " ")):
            yield line, True
    for span in re.findall(r"`([^`]+)`", FENCE.sub("", text)):
        if found := re.fullmatch(PROGRAM, " ".join(span.split())):
            yield found[1], False


def words_of(line):
    words = shlex.split(line, comments=True)
    return list(takewhile(lambda word: not re.match(r"2?[|<>&;]", word), words))


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
LINES = {
    (shlex.join(words_of(line)), whole): page.name
    for page in PAGES
    for line, whole in written(page.read_text(encoding="utf-8"))
}


def inputs(words, given):
    """The files that an offline command reads, with a sample for each. None if it is not one."""
    match words:
        case ["diff", *_]:
            return {given["a"]: OLD.read_text(), given["b"]: NEW.read_text()}
        case ["config", "validate" | "migrate", *_]:
            return {given["file"]: CONFIG}
        case ["upgrade", "route", *_] if given.get("nodes"):
            return {given["nodes"]: NODES.read_text()}
        case ["upgrade", "plan" | "diff", *_] if given.get("snapshot"):
            return {given["snapshot"]: SNAPSHOT.read_text()}
        case ["upgrade", "phases", *_] | ["completion", *_]:
            return {}
    return {} if {"--help", "--version", "--schema"} & set(words[:3]) else None


def test_commands_are_found_wherever_they_stand():
    text = (
        "`kubehop\nstatus`, not `kubehop.yaml`.\n```sh\nsudo kubectl hop diff a \\\n b > c # d\n"
        "```\n```\n$ kubehop drift\nkubehop says so\n```\n"
    )
    found = [(words_of(line), whole) for line, whole in written(text)]
    assert found == [(["diff", "a", "b"], True), (["drift"], True), (["status"], False)]
    assert len(LINES) > 50


@pytest.mark.parametrize(
    ("line", "whole"), LINES, ids=[f"{page}: {line}" for (line, _), page in LINES.items()]
)
def test_a_documented_command(kubehop, line, whole):
    words = command_first(shlex.split(line))
    if words[:2] == ["lab", "run"] and words[2:3] == ["kubehop"]:
        words = command_first(words[3:])
    try:
        _, bound, _ = tree(words).parse_args(words, exit_on_error=False, print_error=False)
    except MissingArgumentError:
        assert not whole
        return
    files = inputs(words, bound.arguments)
    if files is None or any(re.fullmatch("[A-Z]+", word) for word in words):
        return
    assert not any(word.startswith(("/", "~", "..")) for word in words), "Keep to this folder."
    for path, sample in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / path).is_file():
            shutil.copy(ROOT / path, path)
        else:
            path.write_text(sample)
    ran = kubehop("", *words)
    assert ran.code == (1 if "diff" in words[:2] and "--help" not in words else 0), ran
    assert ran.out
