"""Installed as a user would, away from the checkout, with the package registry's help."""

import os
import platform
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")


def run(*command, cwd, code=0, **env):
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=kept | env, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", "--no-deps", source, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url(source):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=t", "-c", "user.email=t@t.invalid", "commit", "-mt", cwd=source)
    return f"git+{source.as_uri()}"


def with_pip(what, folder):
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    pinned = ("--no-compile", "-c", ROOT / "constraints.txt")
    run(*PIP, "--python", folder / "venv/bin/python", "install", *pinned, what, cwd=folder)
    return folder / "venv/bin"


def with_pipx(what, folder):
    """Unpinned, so this also tries the newest release of each dependency."""
    homes = {f"PIPX_{name}": str(folder / name) for name in ("HOME", "BIN_DIR", "MAN_DIR")}
    run(sys.executable, "-m", "pipx", "install", what, cwd=folder, **homes)
    return folder / "BIN_DIR"


def test_the_wheel_holds_every_file_of_the_package(source, wheel):
    files = (path for path in (source / "src").rglob("*") if path.is_file())
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if name.startswith("kubehop/")}
    assert packed == {path.relative_to(source / "src").as_posix() for path in files}
    assert "kubehop/py.typed" in packed


@pytest.mark.parametrize(
    ("install", "origin"),
    [
        (with_pip, "wheel"),
        pytest.param(with_pip, "git_url", marks=pytest.mark.e2e),
        pytest.param(with_pipx, "wheel", marks=pytest.mark.e2e),
        pytest.param(with_pipx, "git_url", marks=pytest.mark.e2e),
    ],
)
def test_it_installs_and_plans(install, origin, request, tmp_path):
    scripts = install(request.getfixturevalue(origin), tmp_path)
    kubehop = scripts / "kubehop"
    python = kubehop.resolve().with_name("python")
    (snapshot,) = tmp_path.glob("**/lib/**/site-packages/kubehop/lab/example-1.31.4.json")
    assert os.access(snapshot.parents[1] / "host/ssh/askpass.sh", os.X_OK)  # ssh runs it.

    plan = ("upgrade", "plan", "1.32.3", "--snapshot", snapshot)
    said = run(kubehop, *plan, "--html", "p.html", "--markdown", "p.md", cwd=tmp_path)
    for text in (said, (tmp_path / "p.html").read_text(), (tmp_path / "p.md").read_text()):
        assert "maxPods: 250" in text
    assert "addon/coredns" in run(scripts / "kubectl-hop", "upgrade", "phases", cwd=tmp_path)
    said = run(python, ROOT / "examples/blockers.py", snapshot, "1.32.3", cwd=tmp_path)
    assert "0 blockers on the way to 1.32.3." in said.splitlines()

    # With the extra, the commands below would act on this machine's lab.
    assert "No module" in run(python, "-c", "import rattler", cwd=tmp_path, code=1)
    can_host = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    for words in (("up", "1.31.4"), ("run", "true"), ("down",)):
        said = run(kubehop, "lab", *words, cwd=tmp_path, code=3)
        assert ("[lab]" if can_host else "needs Linux") in said
