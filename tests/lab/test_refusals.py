import os
import platform
import subprocess
import sys

import pytest

from kubehop.cli.commands.labs.lab import app
from kubehop.errors import InputError
from kubehop.lab import prerequisites
from kubehop.lab.claim import Claim, Process
from kubehop.lab.cluster import Lab, Spec
from kubehop.lab.shell import LabError, run

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def test_everything_missing_is_named_at_once(monkeypatch, tmp_path):
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setitem(sys.modules, "rattler", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(LabError, match=r"(?s)root.*apt-get install iproute2 mmdebstrap.*\[lab\]"):
        prerequisites.require()


def test_another_system_is_named(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    with pytest.raises(LabError, match="this is Darwin"):
        prerequisites.require()


def test_a_failed_command_is_reported_with_its_last_words():
    with pytest.raises(LabError, match="exit code 4:\nno space"):
        run("sh", "-c", "echo no space >&2; exit 4")


@linux
def test_a_lab_whose_owner_died_counts_as_crashed():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as owner:
        claim = Claim(Spec("1.31.4"), "unused", booted=True, owner=Process.find(owner.pid))
        assert claim.is_live
    assert not claim.is_live


@linux
def test_a_reused_process_id_is_not_the_owner():
    assert not Claim(Spec("1.31.4"), "unused", True, Process(os.getpid(), started="0")).is_live


def test_unknown_machines_and_spares_are_refused(tmp_path):
    lab = Lab(Spec("1.31.4", 1, 1), tmp_path)
    with pytest.raises(InputError, match=r"no machine 'w2'\. Choose one of: cp1, w1"):
        lab.ssh("w2", "true")
    with pytest.raises(InputError, match="not a waiting spare"):
        lab.join("w1")


def test_run_passes_every_word_through():
    words = ("kubectl", "exec", "--help", "-h", "--version", "--", "sh", "-c", "a b")
    _, arguments, _ = app.parse_args(["run", *words])
    assert arguments.args == words


def test_run_passes_an_empty_word_through():
    _, arguments, _ = app.parse_args(["run", "echo", ""])
    assert arguments.args == ("echo", "")
