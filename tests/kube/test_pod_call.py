"""The frame around a call, with call.sh run by a real shell in place of a pod."""

import json
import subprocess

import pytest

from kubehop.kube.exec import Channel
from kubehop.kube.pod_transport.call import Call, NotStartedError
from kubehop.kube.pod_transport.shells import command_in, program
from tests.kube.stand_in_kubelet import PRIVATE_RUN

pytestmark = pytest.mark.real
SECRET = "Zq81 'hunter2'\n}\n$HOME"


def streams_of(call, stdin=b"", cut=None):
    sent = (program() + call.header + call.words + stdin)[:cut]
    done = subprocess.run([*PRIVATE_RUN, *command_in("test")[-3:]], input=sent, capture_output=True)
    return done.stdout, done.stderr


def fed(call, stdout, stderr):
    """Feed it in small pieces, and return the script's output."""
    call.feed(Channel.STDERR, stderr)
    pieces = (stdout[at : at + 7] for at in range(0, len(stdout), 7))
    return b"".join(call.feed(Channel.STDOUT, piece) for piece in pieces)


def test_input_arguments_output_and_status_arrive():
    data = bytes(range(256)) * 400
    call = Call('cat; printf %s "$1" >&2; exit 75', [SECRET], len(data))
    assert fed(call, *streams_of(call, data + b"not for the script")) == data
    assert call.has_ended
    assert call.outcome() == (75, SECRET)


def test_the_command_holds_nothing_that_systemd_would_expand():
    assert not any("$" in word for word in command_in("test"))


def test_a_process_stays_in_the_pod_for_the_runtime_to_stop():
    assert command_in("test")[:2] == ["/usr/bin/nsenter", "--pid"]


def test_input_that_a_script_does_not_read_is_not_taken_for_a_call():
    inner, second = Call("echo inner", [], 0), Call("echo second", [], 0)
    unread = (inner.header + inner.words) * 2**14
    call = Call("echo done", [], len(unread))
    streams = streams_of(call, unread + second.header + second.words)
    assert [fed(each, *streams) for each in (call, inner, second)] == [b"done\n", b"", b"second\n"]
    assert call.outcome() == second.outcome() == (0, "")


def test_a_script_gets_the_limit_on_open_files_that_a_login_has():
    call = Call("ulimit -n", [], 0)
    assert fed(call, *streams_of(call)) == b"1024\n"


def test_a_lost_tail_is_no_success_whatever_exec_says():
    call = Call("seq 1000", [], 0)
    stdout, stderr = streams_of(call)
    fed(call, stdout[:-100], stderr)
    call.feed(Channel.STATUS, b'{"status": "Success"}')
    assert not call.has_ended


def test_a_lost_middle_is_noticed():
    call = Call("seq 1000", [], 0)
    stdout, stderr = streams_of(call)
    fed(call, stdout[:100] + stdout[200:], stderr)
    with pytest.raises(ConnectionError, match="did not arrive whole"):
        call.outcome()


def test_a_script_that_is_cut_short_does_not_run(tmp_path):
    call = Call('touch "$1"', [str(tmp_path / "ran"), "more"], 0)
    for missing in (1, 2, len(" more\n}"), len(call.words)):
        streams_of(call, cut=-missing)
    assert not (tmp_path / "ran").exists()
    streams_of(call)
    assert (tmp_path / "ran").exists()


def test_a_node_that_cannot_start_the_command_is_named_with_the_cause():
    call = Call("true", [], 0)
    call.feed(Channel.STDERR, b"env: systemd-run: No such file or directory\n")
    with pytest.raises(NotStartedError, match=r"systemd-run: No such file.* has systemd"):
        call.feed(Channel.STATUS, json.dumps({"reason": "NonZeroExitCode"}).encode())
