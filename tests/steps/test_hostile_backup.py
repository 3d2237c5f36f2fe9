"""What a node is called, and what it sends, chooses no path on the operator's machine."""

from base64 import b64encode
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kubehop.errors import RefusedError
from kubehop.host.ssh.transport import SshOptions, SshTransport
from kubehop.steps.preparation.backup import _save_files
from tests.plan.example import cluster

SNAPSHOT = cluster("cp2")


def run_on(host):
    return SimpleNamespace(snapshot=SNAPSHOT, access=SimpleNamespace(host=lambda _: host))


async def test_a_name_that_is_a_path_is_refused_before_any_file_is_made(tmp_path):
    (config := tmp_path / "config").touch()
    (folder := tmp_path / "backup").mkdir()
    node = replace(SNAPSHOT.nodes[0], name="../out")
    async with SshTransport(SshOptions(config=config)) as fleet:
        with pytest.raises(RefusedError, match="neither a host name"):
            await _save_files(run_on(fleet.host(node.name, None)), node, folder)
    assert set(tmp_path.rglob("*")) == {config, folder}


@pytest.mark.parametrize(
    "line",
    [
        b"600 0 0 0 " + b64encode(b"/etc/../../\x1b[2J") + b" ",
        b"600 0 0 0 " + b64encode(b"relative") + b" ",
        b"rw 0 0 0 " + b64encode(b"/etc/a") + b" ",
        b"600 0 0 0 A A",
        b"\x1b[2J",
    ],
)
async def test_a_file_that_is_misnamed_or_garbled_is_refused(tmp_path, line):
    async def answer(*_):
        yield line

    with pytest.raises(RefusedError, match="cp2 sent") as caught:
        await _save_files(
            run_on(SimpleNamespace(name="cp2", stream=answer)), SNAPSHOT.nodes[0], tmp_path
        )
    assert str(caught.value).isprintable()
