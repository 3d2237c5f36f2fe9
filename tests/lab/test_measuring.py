import socket
import ssl
import threading

from kubehop.lab.exercise import prober
from kubehop.lab.exercise.workload import Tally


def test_a_stalled_request_does_not_hold_up_the_next():
    # Each request ends only when all three are under way.
    together, answers, stops = threading.Barrier(3), ["refused", None, None], [True, False, False]

    def request():
        together.wait(timeout=30)
        return answers.pop()

    result = prober.measure(request, lambda seconds: stops.pop())
    assert (result.total, result.failed, result.failures[0].error) == (3, 1, "refused")


def test_a_refused_connection_is_a_failure():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"https://127.0.0.1:{closed.getsockname()[1]}/"
        error = prober.read(url, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    assert error.startswith("ConnectionRefusedError")


def pod(uid, ready="True", **metadata):
    return {
        "metadata": {"uid": uid, "resourceVersion": "2", **metadata},
        "status": {"conditions": [{"type": "Ready", "status": ready}]},
    }


def tally_of_three():
    tally = Tally()
    tally.add_list({"metadata": {"resourceVersion": "1"}, "items": [pod(uid) for uid in "abc"]})
    return tally


def test_terminating_unready_and_deleted_pods_do_not_count():
    tally, seen = tally_of_three(), []
    for kind, item in [
        ("MODIFIED", pod("a", deletionTimestamp="2025-01-01T00:00:00Z")),
        ("MODIFIED", pod("b", ready="False")),
        ("DELETED", pod("c")),
        ("ADDED", pod("d")),
    ]:
        tally.add_event({"type": kind, "object": item})
        seen.append(tally.fewest)
    assert seen == [2, 1, 0, 0]
    assert tally.resume_from == "2"


def test_only_an_expired_watch_loses_its_place():
    tally = tally_of_three()
    tally.add_event({"type": "ERROR", "object": {"code": 500}})
    assert tally.resume_from == "1"
    tally.add_event({"type": "ERROR", "object": {"code": 410}})
    assert (tally.resume_from, tally.fewest) == (None, 3)
