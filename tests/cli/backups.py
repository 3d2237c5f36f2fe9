"""Small backup folders that verify."""

import hashlib
from datetime import UTC, datetime

from kubehop.model.records import BackupIndex
from kubehop.model.value import to_json

SEALED = b"pages" + hashlib.sha256(b"pages").digest()


def saved(root, day, cluster="a", data=SEALED, name="etcd.db"):
    folder = root / f"{cluster}{day}"
    folder.mkdir()
    (folder / name).write_bytes(data)
    digests = {name: hashlib.sha256(data).hexdigest()}
    index = BackupIndex(cluster, datetime(2026, 1, day, tzinfo=UTC), (), digests)
    (folder / "backup.json").write_bytes(to_json(index))
    return folder
