import pytest

from tests.cli.conftest import kubehop  # noqa: F401
from tests.settings.bench import Bench, Killed

# ruff: noqa: F811


@pytest.fixture(scope="session")
def kubeadm(binaries):
    """Found before a test moves HOME, under which the lab keeps its downloads."""
    return binaries("1.31.4") / "kubeadm"


@pytest.fixture
def bench(monkeypatch, kubeadm):
    return Bench(monkeypatch, kubeadm)


@pytest.fixture
def config(kubehop, bench):
    """Runs `kubehop config`. What it printed is in one line, since the terminal wraps it."""

    def run(line, exits=0):
        ran = kubehop(f"config {line} --yes")
        said = " ".join(f"{ran.out} {ran.err}".split())
        assert ran.code == exits, said
        return said

    return run


@pytest.fixture
def killed(kubehop, bench, capsys):
    """Runs `kubehop config`, and kills it after that many steps."""

    def run(line, after=1):
        bench.kill_after = after
        with pytest.raises(Killed):
            kubehop(f"config {line} --yes")
        capsys.readouterr()

    return run
