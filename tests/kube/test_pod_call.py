"""The frame around a call, with call.sh run by a real shell in place of a pod."""

import json
import subprocess

import pytest

from kubehop.errors import RefusedError
from kubehop.kube.exec import Channel
from kubehop.kube.pod_transport.call import Call

pytestmark = pytest.mark.real
SECRET = "Zq81 'hunter2'\n$HOME"


def streams_of(call, stdin=b"", cut=None):
    *_, shell = call.command_in("test")
    private_run = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run && sh -c "$0"')
    sent = (call.preamble + stdin)[:cut]
    done = subprocess.run([*private_run, shell], input=sent, capture_output=True)
    return done.stdout, done.stderr


def fed(call, stdout, stderr):
    """Feed it in small pieces, and return the script's output."""
    call.feed(Channel.STDERR, stderr)
    pieces = (stdout[at : at + 7] for at in range(0, len(stdout), 7))
    return b"".join(call.feed(Channel.STDOUT, piece) for piece in pieces)


def test_input_arguments_output_and_status_arrive_and_none_is_in_the_command():
    data = bytes(range(256)) * 400
    call = Call("w1", 'cat; printf %s "$1" >&2; exit 75', [SECRET], len(data))
    assert fed(call, *streams_of(call, data + b"not for the script")) == data
    assert call.has_ended
    assert call.outcome() == (75, SECRET)
    assert not any("hunter2" in word or "$" in word for word in call.command_in("test"))


def test_a_script_need_not_read_its_input():
    call = Call("w1", "echo done", [], 2**22)
    assert fed(call, *streams_of(call, bytes(2**22))) == b"done\n"
    assert call.outcome() == (0, "")


def test_a_lost_tail_is_no_success_whatever_exec_says():
    call = Call("w1", "seq 1000", [], 0)
    stdout, stderr = streams_of(call)
    fed(call, stdout[:-100], stderr)
    call.feed(Channel.STATUS, b'{"status": "Success"}')
    assert not call.has_ended


def test_a_lost_middle_is_noticed():
    call = Call("w1", "seq 1000", [], 0)
    stdout, stderr = streams_of(call)
    fed(call, stdout[:100] + stdout[200:], stderr)
    with pytest.raises(ConnectionError, match="did not arrive whole"):
        call.outcome()


def test_a_script_that_is_cut_short_does_not_run(tmp_path):
    call = Call("w1", 'touch "$1"', [str(tmp_path / "ran")], 0)
    streams_of(call, cut=len(call.preamble) - 3)
    assert not (tmp_path / "ran").exists()
    streams_of(call)
    assert (tmp_path / "ran").exists()


def test_a_node_that_cannot_start_the_command_is_named_with_the_cause():
    call = Call("w1", "true", [], 0)
    call.feed(Channel.STDERR, b"env: systemd-run: No such file or directory\n")
    with pytest.raises(RefusedError, match=r"w1: .*systemd-run: No such file"):
        call.feed(Channel.STATUS, json.dumps({"reason": "NonZeroExitCode"}).encode())
