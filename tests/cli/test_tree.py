"""What holds for every command."""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from kubehop.cli.app import command_first, commands, tree

EVERY = [" ".join(words) for words in commands(tree())]
GROUPS = sorted({line.rpartition(" ")[0] for line in EVERY})
SCRIPTS = Path(sys.executable).parent
COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:[34][0-8]|9[0-7])(?:;\d+)*m")


@cache
def options_of(line):
    at = root = tree()
    for word in line.split():
        at = at[word]
    found = at.assemble_argument_collection(
        default_parameter=root.default_parameter, parse_docstring=True
    )
    return [each for each in found if each.show and each.name.startswith("--")]


@pytest.mark.parametrize("line", EVERY + GROUPS)
def test_help(kubehop, monkeypatch, line):
    for name, value in {"COLUMNS": "80", "FORCE_COLOR": "1", "NO_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)
    ran = kubehop(line, "--help")
    assert (ran.code, ran.err) == (0, "")
    assert not COLOUR.search(ran.out)
    text = re.sub(r"\x1b\[[\d;]*m", "", ran.out)
    assert text.startswith(f"Usage: kubehop {line}")
    assert max(map(len, text.splitlines())) <= 80
    assert "…" not in text
    assert line in GROUPS or f"Example: kubehop {line}" in text


@pytest.mark.parametrize("line", ["--help", "upgrade plan 1.32.3 --snapshot s.json"])
def test_no_color_is_what_takes_the_colour_away(kubehop, monkeypatch, line):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert COLOUR.search(kubehop(line).out)
    monkeypatch.setenv("NO_COLOR", "1")
    assert not COLOUR.search(kubehop(line).out)


@pytest.mark.parametrize("line", EVERY)
def test_options_are_explained_and_may_come_first(line):
    for option in options_of(line):
        assert option.parameter.help, option.name
        for name in option.names:
            given = [name] if option.is_flag() else [name, "x"]
            assert command_first([*given, *line.split()]) == [*line.split(), *given]


def test_bash_completes_every_command_and_option(kubehop):
    wanted = {line: {each.name for each in options_of(line)} for line in EVERY}
    asked = {f"{line} --": names for line, names in wanted.items()}
    for line in EVERY:
        for at, word in enumerate(words := line.split()):
            asked.setdefault(" ".join([*words[:at], "''"]), set()).add(word)
    asked["upgrade plan --workers ''"] = {"all", "minimal", "hold"}
    script = kubehop("completion bash").out + "".join(
        f"COMP_WORDS=(kubehop {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); COMPREPLY=()\n"
        '_kubehop; echo "${COMPREPLY[*]}"\n'
        for words in asked
    )
    done = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True)
    for (words, names), offered in zip(asked.items(), done.stdout.splitlines(), strict=True):
        assert names <= set(offered.split()), words


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_are_told_of_every_command_and_option(kubehop, shell):
    named = set(re.findall(r"\w[\w-]*", kubehop("completion", shell).out))
    for line in EVERY:
        assert {*line.split(), *(each.name[2:] for each in options_of(line))} <= named


def test_the_first_help_page_loads_nothing_slow():
    code = "import sys, kubehop.cli; kubehop.cli.main(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1]
    slow = {"asyncio", "httpx", "jinja2", "markdown_it", "msgspec", "pydantic", "yaml"}
    assert "cyclopts" in loaded.split()
    assert not slow & set(loaded.split())


@pytest.fixture(scope="module")
def kubectl(binaries):
    """Found before `kubehop` moves HOME, where the downloads are cached."""
    return binaries("1.32.3") / "kubectl"


@pytest.mark.real
def test_real_kubectl_runs_it_as_a_plugin(kubectl, kubehop):
    line = "upgrade diff 1.32.3 --snapshot s.json"
    done = subprocess.run(
        [kubectl, "hop", *line.split()],
        env=os.environ | {"PATH": str(SCRIPTS)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == kubehop(line)
    assert done.returncode == 1


@pytest.mark.real
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (["up"], ["upgrade", ":4"]),
        (["upgrade", "p"], ["plan", "phases", ":4"]),
        (["upgrade", "plan", "1.32", "--wo"], ["--workers", ":4"]),
        (["upgrade", "plan", "--workers", "h"], ["hold", ":4"]),
        (["diff", ""], [":0"]),
    ],
)
def test_real_kubectl_completes_it(kubectl, typed, offered):
    asking = [kubectl, "__complete", "hop", *typed]
    said = subprocess.check_output(asking, env=os.environ | {"PATH": str(SCRIPTS)}, text=True)
    assert said.split() == offered
