import errno
import json
import stat
from datetime import datetime
from unittest.mock import Mock

import pytest

from kubehop.engine.log import Log, logged
from kubehop.errors import RefusedError
from kubehop.host.scripts import script

SECRET = "hunter2hunter2ab"


def entries(folder):
    (path,) = folder.glob("*.log")
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_each_line_is_on_disk_at_once_and_private(tmp_path):
    folder = tmp_path / "new"
    with logged(folder, "upgrade") as log:
        log.command("cp1", script("job"), ["start", "x" * 201])
        assert len(entries(folder)) == 2
    found = entries(folder)
    assert all(datetime.fromisoformat(each.pop("time")).tzinfo for each in found)
    assert found == [
        {"kind": "start", "subject": "", "text": "upgrade", "format": 1},
        {"kind": "command", "subject": "cp1", "text": "<job.sh>", "args": ["start", "<201 bytes>"]},
        {"kind": "end", "subject": "", "text": "done"},
    ]
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.glob("*.log"))]
    assert modes == [0o700, 0o600]


def test_a_folder_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RefusedError, match="--backup-dir"), logged(tmp_path / "file/logs", ""):
        pytest.fail("the run began")


def test_a_full_disk_does_not_stop_the_run():
    file = Mock(**{"write.side_effect": [OSError(errno.ENOSPC, "full"), None]})
    log = Log(file)
    log.write("done", "cp1", "lost")
    log.write("done", "cp1", "kept")
    assert json.loads(file.write.call_args.args[0])["text"] == "kept"


@pytest.mark.parametrize(
    "words",
    [
        f"--token {SECRET}",
        f"--certificate-key={SECRET}",
        f"https://me:{SECRET}@mirror.example/release",
        f"https://{SECRET}@mirror.example/release",
        f"https://mirror.example/kubeadm?access_token={SECRET}",
        f"https://mirror.example/kubeadm?X-Amz-Signature={SECRET}&a=b",
        f"HTTPS_PROXY=me:{SECRET}@proxy.example:3128",
        f"abcdef.{SECRET}",
        f"eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.{SECRET}",
    ],
)
def test_a_secret_is_in_no_argument_event_or_error(tmp_path, words):
    def run():
        with logged(tmp_path, "upgrade") as log:
            log.command("cp1", "true", ["kept", *words.split()])
            log.write("warning", "cp1", f"kept {words}")
            raise RefusedError(f"cp1: kept {words} failed.\n\nMend it.")

    with pytest.raises(RefusedError):
        run()
    lines = list(map(str, entries(tmp_path)[1:]))
    assert [("kept" in line, SECRET in line) for line in lines] == [(True, False)] * 3


def test_a_batch_keeps_its_input_out(tmp_path):
    with logged(tmp_path, "upgrade") as log:
        log.command("cp1", script("batch"), [SECRET])
    assert entries(tmp_path)[1]["args"] == []


@pytest.mark.parametrize(
    "text", ['\x1b[2J\x9b\r\n{"kind": "end"}\udcff', "[" * 5000 + "\n", "a: &a [*a]\n", "a: !!x\n"]
)
def test_what_a_node_says_stays_one_printable_line(tmp_path, text):
    with logged(tmp_path, "upgrade") as log:
        log.write("warning", text, text)
    assert [each["kind"] for each in entries(tmp_path)] == ["start", "warning", "end"]
    assert next(tmp_path.glob("*.log")).read_text().replace("\n", "").isprintable()


def test_a_log_holds_no_digest_of_a_file(tmp_path):
    with logged(tmp_path, "upgrade") as log:
        log.command("cp1", "true", [f"/var/lib/kubehop/kept/{'a' * 64}", f"etcd@sha256:{'b' * 64}"])
    kept, image = entries(tmp_path)[1]["args"]
    assert ("a" * 64 in kept, "b" * 64 in image) == (False, True)
