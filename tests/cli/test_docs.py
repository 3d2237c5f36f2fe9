"""The docs' links lead somewhere, their commands parse, and those that need no cluster run."""

import inspect
import re
import shlex
import shutil
from itertools import takewhile
from pathlib import Path

import pytest
from cyclopts import MissingArgumentError

import kubehop as package
from kubehop.cli.app import command_first, tree
from kubehop.cli.options.file import read_options
from kubehop.cli.options.shared import DEFAULTS
from kubehop.files.declaration import read_declaration
from kubehop.model.planning.checks import REGISTRY
from tests.cli.inputs import CONFIG, NEW, NODES, OLD
from tests.memory import access, example
from tests.plan.example import PATH as SNAPSHOT

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
CLOCK_TIMES = re.compile(r"^ +\d+:\d\d|\d{8}T[\d.]+Z", re.MULTILINE)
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


PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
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


def text_of(page):
    return page.read_text(encoding="utf-8")


def links(page):
    """Each link to a file of the repository, as its path and its heading."""
    for target in re.findall(r"\]\(([^)]+)\)", FENCE.sub("", text_of(page))):
        if "://" not in target:
            path, _, heading = target.partition("#")
            yield (page.parent / path).resolve() if path else page, heading


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", FENCE.sub("", text_of(page)))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        (path, heading)
        for path, heading in links(page)
        if not path.exists() or (heading and heading not in anchors(path))
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {path for path, _ in links(readme)} == {readme}


def test_documented_make_targets_exist():
    named = {name for page in PAGES for name in re.findall(r"(?m)(?:^|`)make ([\w-]+)", code(page))}
    assert "test" in named
    assert named <= set(re.findall(r"(?m)^([\w-]+):", text_of(ROOT / "Makefile")))


def code(page):
    """The fenced blocks and the code spans, without the prose between them."""
    text = text_of(page)
    spans = re.findall(r"`[^`]+`", FENCE.sub("", text))
    return "\n".join([*(block for _, block in FENCE.findall(text)), *spans])


def test_documented_waivers_name_a_waivable_check():
    pattern = r"--waive ([A-Z][a-z]\w+)"
    named = {name for page in PAGES for name in re.findall(pattern, text_of(page))}
    waivable = {name for name, check in REGISTRY.items() if check.waivable or check.waivable_when}
    assert named - waivable == {"SystemVerification"}  # That one is kubeadm's.


@pytest.mark.parametrize("name", ["kubehop.yaml", "cluster.yaml"])
def test_documented_files_load(tmp_path, name):
    blocks = [block for page in PAGES for _, block in FENCE.findall(text_of(page))]
    samples = [block for block in blocks if block.startswith(f"# {name}\n")]
    assert samples
    for sample in samples:
        (tmp_path / name).write_text(sample)
        if name == "kubehop.yaml":
            assert read_options(tmp_path / name) != DEFAULTS
        else:
            assert read_declaration(tmp_path / name).version


def not_printed(page, command, output):
    """The lines that a page quotes as a command's output, and that the output lacks."""
    blocks = [block for _, block in FENCE.findall(text_of(ROOT / "docs" / page))]
    [quoted] = [block for block in blocks if block.startswith(f"$ kubehop {command}\n")]
    printed = CLOCK_TIMES.sub("", output).splitlines()
    lines = CLOCK_TIMES.sub("", quoted).splitlines()[1:]
    return [line for line in lines if line not in ("...", *printed)]


def test_the_first_upgrade_quotes_the_real_plan(kubehop):
    ran = kubehop("upgrade plan 1.32.3 --snapshot", SNAPSHOT)
    assert not_printed("first-upgrade.md", "upgrade plan 1.32.3", ran.out) == []


@pytest.mark.parametrize(
    ("page", "command"),
    [
        ("first-upgrade.md", "drift"),
        ("first-upgrade.md", "upgrade apply 1.32.3"),
        ("defrag.md", "status"),
    ],
)
def test_quoted_output_is_what_the_cluster_in_memory_gives(kubehop, monkeypatch, page, command):
    cluster = example.cluster("cp1", "cp2", "cp3", "w1", "w2")
    mirror = access.connection_to(cluster, monkeypatch).binaries
    ran = kubehop(command, "--yes", "--binaries", mirror)
    assert not_printed(page, command, ran.out + ran.err) == []


def test_the_python_page_has_every_public_name():
    assert set(package.__all__) <= set(re.findall(r"\w+", code(ROOT / "docs/python.md")))


def test_the_python_page_names_each_functions_parameters():
    rows = re.findall(r"(?m)^\| `(\w+)\((.+)\)` \|", text_of(ROOT / "docs/python.md"))
    documented = {name: arguments.split(", ") for name, arguments in rows}
    for name in package.__all__:
        if inspect.isfunction(function := getattr(package, name)):
            parameters = inspect.signature(function).parameters.keys() - {"limits", "listener"}
            assert len(documented[name]) == len(parameters), name
            assert {word[:-1] for word in documented[name] if word.endswith("=")} <= parameters
