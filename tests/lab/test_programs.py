"""Releases that conda-forge lacks come from a mirror."""

import hashlib

import pytest

from kubehop.errors import InputError
from kubehop.lab.build import conda, programs
from kubehop.lab.build.images import release_path
from kubehop.lab.shell import LabError

NAMES = (*programs.NODE_PROGRAMS, *programs.COMPONENTS)


@pytest.fixture
def release(tmp_path, monkeypatch):
    def lacking(version):
        raise InputError(f"conda-forge has no {version}.")

    monkeypatch.setenv("KUBEHOP_LAB_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(conda, "binaries", lacking)
    folder = tmp_path / release_path("1.32.99")
    folder.mkdir(parents=True)
    for name in NAMES:
        (folder / name).write_text(name)
        (folder / f"{name}.sha256").write_text(hashlib.sha256(name.encode()).hexdigest())
    return folder


def test_the_mirror_supplies_it(release, tmp_path):
    programs.provide("1.32.99", str(tmp_path))
    folder = programs.programs_of("1.32.99")
    assert [(folder / name).read_text() for name in NAMES] == list(NAMES)


def test_a_damaged_program_is_never_used(release, tmp_path):
    (release / "kube-proxy").write_text("altered")
    with pytest.raises(LabError, match=r"kube-proxy has the SHA-256"):
        programs.provide("1.32.99", str(tmp_path))
    with pytest.raises(InputError):
        programs.programs_of("1.32.99")
