"""Secrets reach no output, and hiding them changes nothing else."""

import asyncio
import hashlib
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from msgspec.structs import replace

from kubehop.cli.invocation import Invocation
from kubehop.cli.options.shared import Options
from kubehop.cli.saved_plan import keep_approval, request_within
from kubehop.diff.redact import redact
from kubehop.engine.lock import NAME, SECONDS, live_run, require_unlocked
from kubehop.engine.log import logged
from kubehop.engine.record import on_record
from kubehop.engine.running import running
from kubehop.errors import InputError, PartialError
from kubehop.files.saved import load_plan, load_snapshot, save
from kubehop.host.transport import MAX_LINE, last_lines
from kubehop.kube.nodes import list_nodes
from kubehop.model import layout
from kubehop.model.events import Event
from kubehop.model.layout import APISERVER, SCHEDULER
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.request import Pool
from kubehop.model.value import to_json
from kubehop.plan.approval import beyond_saved
from kubehop.plan.edits.drift import drift_of
from kubehop.plan.status import status_of
from kubehop.steps.context import Run
from kubehop.steps.workers.deferral import mark_deferred
from tests.cli.planted import ApiWith, Planted
from tests.memory import access as memory
from tests.memory import example
from tests.plan.example import cluster, edited, node_of, planned, with_field, with_flags, with_node

GOLDEN = Path(__file__).parents[1] / "golden/format-1"
PLAN = "upgrade plan 1.32.3 --snapshot s.json"
ONE = cluster("cp2", "w2")


def observed(snapshot):
    """s.json stands for the cluster: it has every secret, as what kubehop reads does."""
    Path("s.json").write_bytes(to_json(snapshot))
    return load_snapshot(Path("s.json"))


def with_variable(name, value, snapshot=ONE):
    variables = f"    env:\n    - name: {name}\n      value: {value}\n    image:"
    return edited(snapshot, "cp2", SCHEDULER, "    image:", variables)


@pytest.fixture
def on_cluster(monkeypatch):
    """Has a command's visit to the cluster give `result(run, snapshot)`."""

    def give(result):
        monkeypatch.setattr(
            Invocation, "on_cluster", lambda run, _: result(run, load_snapshot(Path("s.json")))
        )

    return give


@pytest.mark.parametrize("seed", range(3))
def test_no_planted_secret_is_in_any_output(kubehop, on_cluster, seed):
    planted, outputs = Planted(seed), {}
    observed(planted.snapshot)
    for name, snapshot in (("a.yaml", ONE), ("b.yaml", planted.snapshot)):
        Path(name).write_text(node_of(snapshot, "cp2").text(layout.path_of(APISERVER)))

    def run(line, codes=(0, 1, 3)):
        for form in ("", " -o json"):
            ran = kubehop(line + form)
            assert ran.code in codes, ran.err
            outputs[line + form] = ran.out + ran.err

    def fail(invocation, snapshot):
        invocation.progress(Event("cp2", planted.complaint, "warning"))
        going = Run(None, snapshot, Limits(record=Path("record.txt")), lambda _: False)
        with logged(Path("logs"), "upgrade") as log, on_record(going, "upgrade"):
            log.command("cp2", "true", [planted.complaint[:200].rpartition(",")[0], planted.sent])
            raise PartialError(planted.complaint)

    run(f"{PLAN} --out plan.json --html plan.html --markdown plan.md")
    run("upgrade diff 1.32.3 --snapshot s.json --unified")
    run("diff a.yaml b.yaml")
    run("diff a.yaml b.yaml --unified")
    on_cluster(lambda _, snapshot: (snapshot, None))
    run("snapshot 1.32.3 --out saved.json")
    on_cluster(lambda _, snapshot: snapshot)
    run("config history")
    on_cluster(lambda _, snapshot: drift_of(snapshot, {}))
    run("drift")
    on_cluster(fail)
    run("upgrade apply 1.32.3", codes=[5])
    files = ("plan.json", "plan.html", "plan.md", "saved.json", "record.txt")
    paths = [*map(Path, files), *Path("logs").glob("*.log")]
    outputs |= {str(path): path.read_text() for path in paths}

    assert len(planted.found_in(Path("s.json").read_text())) > 60
    assert {
        name: found for name, text in outputs.items() if (found := planted.found_in(text))
    } == {}
    digests = (*planted.digests, planted.sent, planted.stamp)
    assert [name for name, text in outputs.items() if any(each in text for each in digests)] == []


@pytest.mark.parametrize("seed", range(3))
def test_no_secret_in_an_annotation_of_a_node_or_the_lease_is_in_any_output(
    kubehop, on_cluster, seed
):
    planted, outputs = Planted(seed), {}
    api = ApiWith(planted)
    [listed] = asyncio.run(list_nodes(api))
    noted = {name: getattr(listed, name) for name in ("deferred", "cri_socket", "cordoned_by_us")}
    observed(with_node(planted.snapshot, "w2", **noted))

    def run(line):
        for form in ("", " -o json"):
            ran = kubehop(line + form)
            outputs[line + form] = ran.out + ran.err

    def status(_, snapshot):
        asyncio.run(mark_deferred(api, listed, planted.complaint))
        return replace(status_of(snapshot), run=asyncio.run(live_run(api)))

    run(f"{PLAN} --out plan.json --html plan.html")
    on_cluster(lambda _, snapshot: (snapshot, None))
    run("snapshot 1.32.3 --out saved.json")
    on_cluster(status)
    run("status")
    on_cluster(lambda *_: asyncio.run(require_unlocked(api)))
    run("upgrade apply 1.32.3")
    outputs |= {name: Path(name).read_text() for name in ("plan.json", "plan.html", "saved.json")}
    outputs["the Node"] = json.dumps(api.written)

    for name in ("status", "status -o json", "upgrade apply 1.32.3", "saved.json"):
        assert "the hook failed" in " ".join(outputs[name].split()), name
    assert "cannot use" in outputs["the Node"]
    assert {
        name: places for name, text in outputs.items() if (places := planted.found_in(text))
    } == {}


def test_a_run_notes_its_step_on_the_lease_without_secrets(kubehop):
    planted = Planted(0)

    async def work(access):
        run = Run(access, observed(planted.snapshot), Limits(), lambda _: False)
        async with running(run, "upgrade", None):
            run.access.warn("cp2", planted.complaint)
            await asyncio.sleep(SECONDS / 2)  # On a virtual clock. The Lease is renewed by then.
            return json.dumps(await access.api.get(layout.api_path(f"lease/{NAME}")))

    lease = memory.run(example.cluster("cp1"), work)
    assert ("cp2, cannot use" in lease, planted.found_in(lease)) == (True, [])


@pytest.mark.parametrize("inside", [8, 20, 32])
def test_shortening_a_long_line_leaves_no_part_of_a_secret(kubehop, inside):
    """`inside` characters of the secret come before the limit."""
    secret = "correct horse battery staple 2024!"
    observed(with_variable("DB_PASS", secret))
    line = f"cannot use {'.' * (MAX_LINE - inside - 12)} {secret} for the login"
    shortened = redact(last_lines(line))
    assert shortened.startswith("cannot use")
    assert [word for word in secret.split() if word in shortened] == []


def test_a_saved_snapshot_gives_the_plan_that_the_cluster_gives(kubehop):
    save(Path("saved.json"), seen := observed(Planted(0).snapshot))
    live = planned(seen)
    ran = kubehop("upgrade plan 1.32.3 --snapshot saved.json --out plan.json")
    offline = load_plan(Path("plan.json"))
    assert (len(live.edits) > 10, "redacted-" in ran.out) == (True, True)
    assert [edit.id for edit in offline.edits] == [edit.id for edit in live.edits]
    assert [each.check for each in offline.findings] == [each.check for each in live.findings]
    assert beyond_saved(offline, planned(observed(seen))) == []


def test_a_saved_snapshot_gives_the_same_json_as_the_cluster(kubehop):
    save(Path("saved.json"), observed(with_variable("DB_PASSWORD", "hunter2")))
    live = kubehop(f"{PLAN} -o json").json
    assert kubehop("upgrade plan 1.32.3 --snapshot saved.json -o json").json == live


def test_nothing_in_an_output_confirms_a_guess(kubehop):
    """Whoever has guessed the secret, and has the snapshot, can compute none of its traces."""
    real = observed(with_variable("DB_PASSWORD", "hunter2"))
    save(Path("saved.json"), real)
    text = kubehop(f"{PLAN} -o json").out + Path("saved.json").read_text()
    other = with_field(real, layout.KUBEADM_CONFIG, "metadata|uid", "not known to the guesser")
    save(Path("guess.json"), observed(other))
    guess = kubehop(f"{PLAN} -o json").out + Path("guess.json").read_text()
    observed(with_variable("DB_PASSWORD", "another"))
    unrelated = kubehop(f"{PLAN} -o json").out + Path("s.json").read_text()

    def hashes(text):
        return set(re.findall(r"\b[0-9a-f]{8,}\b", text))

    assert hashes(text) & hashes(guess) - hashes(unrelated) == set()
    assert hashlib.sha256(b"hunter2").hexdigest()[:8] not in text


@pytest.mark.parametrize("name", ["DB_PASSWORD", "DB_PASS"])
def test_a_saved_plan_covers_its_secret_and_no_other(kubehop, name):
    snapshot = observed(with_variable(name, "hunter2"))
    assert kubehop(f"{PLAN} --out plan.json").code == 0
    saved = load_plan(Path("plan.json"))
    assert beyond_saved(saved, planned(snapshot)) == []
    news = "\n".join(beyond_saved(saved, planned(with_variable(name, "hunter3"))))
    assert (name in news, "hunter" in news) == (True, False)


def test_an_ordinary_plan_hides_nothing(kubehop):
    flags = ("--oidc-groups-claim=groups", "--audit-log-maxage=3650", "--event-ttl=2h")
    observed(with_variable("GOMEMLIMIT", "2GiB", with_flags(cluster(), "cp2", APISERVER, *flags)))
    said = kubehop(PLAN).out
    assert "redacted" not in said
    assert all(word in said for word in ("login.example", "groups", "3650", "2GiB", "maxPods: 250"))


def test_a_variable_that_holds_a_name_does_not_hide_the_name(kubehop):
    observed(
        with_variable("LEASE", "kube-scheduler", with_flags(ONE, "cp2", APISERVER, "--a=Steps"))
    )
    said = kubehop(PLAN).out
    assert ("kube-scheduler on cp2" in said, "\nSteps\n" in said) == (True, True)


def test_a_long_annotation_of_pairs_is_no_endless_work(kubehop):
    """The limit is on CPU time, and over ten times what it takes. Quadratic work takes minutes."""
    pod = node_of(ONE, "cp2").text(layout.path_of(APISERVER))
    Path("a.yaml").write_text(pod)
    Path("b.yaml").write_text(
        pod.replace("annotations:", f"annotations:\n    a: {'k=v,' * 150_000}")
    )
    script = 'ulimit -t 20; exec "$0" -m kubehop diff a.yaml b.yaml -o json'
    done = subprocess.run(["sh", "-c", script, sys.executable], capture_output=True, check=False)
    assert (done.returncode, b"annotation a" in done.stdout) == (1, True)


def on_a_terminal(*words):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "kubehop", *words]
    said = b""
    with subprocess.Popen(command, stdout=theirs, stderr=subprocess.DEVNULL):
        os.close(theirs)
        with suppress(OSError):  # That is how a terminal ends.
            while chunk := os.read(ours, 65536):
                said += chunk
    os.close(ours)
    return said.decode()


def test_only_a_terminal_is_shown_secrets_and_only_on_request(kubehop):
    observed(with_variable("DB_PASS", r'"hunter2\e[2J"'))
    line = f"{PLAN} --out plan.json --html plan.html".split()
    assert "hunter2" not in on_a_terminal(*line)
    assert "hunter2" not in on_a_terminal(*line, "--show-secrets", "-o", "json")
    assert "hunter2\\x1b[2J" in on_a_terminal(*line, "--show-secrets")
    assert "hunter2" not in Path("plan.json").read_text() + Path("plan.html").read_text()
    piped = kubehop(f"{PLAN} --show-secrets")
    assert ("hunter2" in piped.out, "only for text on a terminal" in piped.err) == (False, True)


@pytest.mark.parametrize("selector", ["tokenizer=gpu", "token=gpu,secret=abcdef.0123456789abcdef"])
def test_a_request_is_saved_as_it_was_given(kubehop, selector):
    observed(with_variable("NODES", selector))
    pool = Pool("password=1", selector)
    save(Path("plan.json"), made := planned(ONE, selector=selector, pools=(pool,)))
    assert load_plan(Path("plan.json")).request == made.request


def test_an_old_plan_with_a_damaged_selector_needs_the_real_one(kubehop):
    plan = json.loads((GOLDEN / "plan.json").read_text())
    plan["request"]["selector"] = f"tokenizer=redacted-{hashlib.sha256(b'gpu').hexdigest()[:8]}"
    Path("plan.json").write_text(json.dumps(plan))
    ran = kubehop("upgrade apply --plan plan.json --yes")
    assert (ran.code, "damaged selector" in ran.err) == (2, True)

    def given(selector):
        run = Invocation(Options(selector=selector))
        return request_within(run, load_plan(Path("plan.json")), None).selector

    assert given("tokenizer=gpu") == "tokenizer=gpu"
    with pytest.raises(InputError, match="damaged selector"):
        given("tokenizer=cpu")


def test_an_old_plan_takes_an_approval_and_still_applies(kubehop):
    snapshot, saved = load_snapshot(GOLDEN / "observed.json"), load_plan(GOLDEN / "plan.json")
    changed = edited(snapshot, "cp1", SCHEDULER, "planted-two", "changed-secret")
    fresh = planned(changed, waivers=saved.request.waivers)
    assert beyond_saved(saved, fresh)
    keep_approval(Path("plan.json"), saved, fresh)
    assert "changed-secret" not in Path("plan.json").read_text()
    assert beyond_saved(load_plan(Path("plan.json")), fresh) == []


def test_drift_expects_edits_by_their_old_ids(kubehop, on_cluster):
    observed(load_snapshot(GOLDEN / "observed.json"))
    on_cluster(lambda _, snapshot: replace(drift_of(snapshot, {}), unloaded=()))
    ids = [edit.id for edit in load_plan(GOLDEN / "plan.json").edits]
    assert kubehop("drift --expect", ",".join(ids)).code == 0
    assert kubehop("drift --expect", ",".join(ids[1:])).code == 1
