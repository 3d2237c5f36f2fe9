"""Moving a backup to a node, with the real script in a folder of this machine."""

import subprocess
from types import SimpleNamespace

import pytest

from kubehop.errors import RefusedError
from kubehop.host.transport import CommandError, Result
from kubehop.model import layout
from kubehop.steps.preparation.backup_on_nodes import move_to_nodes

NAME = "20260131T120000.000Z"


class Host:
    """Its disk is a folder, with that percentage free."""

    def __init__(self, home, free):
        self.home, self.df = home, f"df() {{ echo 1000000 {free}0000; }}\n"

    async def run(self, script, *args, stdin=None, timeout=None):
        script = self.df + script.replace(f"HOME_DIR={layout.HOME}", f"HOME_DIR={self.home}")
        data = stdin.read_bytes() if stdin else b""
        done = subprocess.run(["sh", "-c", script, "sh", *args], input=data, capture_output=True)
        result = Result(done.returncode, done.stdout, done.stderr.decode())
        if result.status:
            raise CommandError("cp1", result)
        return result


async def move(folder, free):
    (folder / NAME).mkdir()
    (folder / NAME / "etcd.db").write_bytes(bytes(3_000_000))
    access = SimpleNamespace(host=lambda _: Host(folder / "node", free))
    await move_to_nodes(
        SimpleNamespace(access=access, control_planes=[SimpleNamespace(machine=True)]),
        folder / NAME,
    )


async def test_it_arrives_whole_and_private_and_replaces_a_cut_one(tmp_path):
    kept = tmp_path / "node/backups"
    (kept / "20260131T110000.000Z.partial").mkdir(parents=True)
    await move(tmp_path, free=50)
    assert list(kept.iterdir()) == [kept / NAME]
    stat = (kept / NAME / "etcd.db").stat()
    assert (stat.st_size, stat.st_mode & 0o777) == (3_000_000, 0o600)
    assert not (tmp_path / NAME).exists()


async def test_a_full_disk_stops_the_run(tmp_path):
    with pytest.raises(RefusedError, match="less than 15%"):
        await move(tmp_path, free=15)
    assert list((tmp_path / "node/backups").iterdir()) == []
    assert not (tmp_path / NAME).exists()
