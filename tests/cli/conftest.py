import json
from pathlib import Path
from typing import NamedTuple

import pytest

from kubehop.cli import main
from kubehop.model.value import to_json
from tests.memory import access, example
from tests.plan import example as plan_example


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def kubehop(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder with s.json, a snapshot, and with no cluster to reach."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    Path("s.json").write_bytes(to_json(plan_example.cluster("cp2", "w2")))

    def run(line, *more):
        return Ran(main([*line.split(), *map(str, more)]), *capsys.readouterr())

    return run


@pytest.fixture
def cluster(kubehop, monkeypatch):
    """A cluster in memory, which the commands then connect to."""
    built = example.cluster("cp1", "w1")
    access.connection_to(built, monkeypatch)
    return built
