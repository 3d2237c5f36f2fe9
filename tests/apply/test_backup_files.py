"""What a node is asked for, beside the usual files."""

from types import SimpleNamespace

from kubehop.apply.backup import _save_files
from kubehop.host.transport import Result
from kubehop.model.layout import APISERVER
from tests.plan.example import cluster, edited, node_of, with_flags


async def test_an_encryption_config_is_saved_from_wherever_it_is_mounted(tmp_path):
    flag = "--encryption-provider-config=/etc/ssl/certs/keys.yaml"
    snapshot = with_flags(cluster(), "cp1", APISERVER, flag)
    snapshot = edited(snapshot, "cp1", APISERVER, " path: /etc/ssl/certs", " path: /srv/vault")
    asked = []

    async def answer(_, *paths):
        asked.extend(paths)
        return Result(0, b"", "")

    access = SimpleNamespace(host=lambda _: SimpleNamespace(run=answer))
    run = SimpleNamespace(snapshot=snapshot, access=access)
    await _save_files(run, node_of(snapshot, "cp1"), tmp_path)
    assert asked == ["/etc/kubernetes/pki", "/srv/vault/keys.yaml"]
