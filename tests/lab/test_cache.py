import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubehop.errors import InputError
from kubehop.lab.build.cache import cached


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEHOP_LAB_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def test_an_entry_is_rebuilt_only_when_its_inputs_change():
    builds = []
    first, again, other = (cached("thing", inputs, builds.append) for inputs in ("a", "a", "b"))
    assert first == again != other
    assert len(builds) == 2


def test_a_half_built_entry_is_thrown_away():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("thing", 1, interrupted)
    entry = cached("thing", 1, lambda folder: (folder / "whole").touch())
    assert [path.name for path in entry.iterdir()] == ["whole"]


def test_concurrent_callers_share_one_build():
    builds, together = [], threading.Barrier(8)

    def build(folder):
        builds.append(folder)
        for number in range(200):
            (folder / str(number)).touch()

    def ask(_):
        together.wait()
        return len(list(cached("thing", 1, build).iterdir()))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(8))) == [200] * 8
    assert len(builds) == 1


def test_a_home_that_cannot_be_written_is_named(home):
    home.touch()
    with pytest.raises(InputError, match="Set KUBEHOP_LAB_HOME"):
        cached("thing", 1, print)
