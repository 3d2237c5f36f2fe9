"""A small web server under a disruption budget, and a watch on whether the budget holds."""

import json
import subprocess
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from kubehop.lab.access import Access
from kubehop.lab.bootstrap import is_ready
from kubehop.lab.build.catalog import BUSYBOX_IMAGE
from kubehop.lab.files import render
from kubehop.lab.shell import LabError, wait_for

NAME = "web"
REPLICAS = 3
MIN_AVAILABLE = 2

_PODS = f"/api/v1/namespaces/default/pods?labelSelector=app%3D{NAME}"


def deploy(lab: Access) -> None:
    """Create the Deployment and its budget, and wait until every replica is ready."""
    manifest = render(
        "workload.yaml",
        name=NAME,
        image=BUSYBOX_IMAGE,
        replicas=REPLICAS,
        min_available=MIN_AVAILABLE,
        workers=lab.spec.workers,
    )
    lab.kubectl("apply", "--filename=-", stdin=manifest)
    lab.kubectl("rollout", "status", f"deployment/{NAME}", "--timeout=180s")


class Tally:
    """The fewest replicas that were Ready and not terminating, over pod lists and watch events."""

    def __init__(self) -> None:
        self.fewest: int | None = None
        self.lists = 0
        self.resume_from: str | None = None
        self._serving: set[str] = set()

    def add_list(self, pods: Mapping[str, Any]) -> None:
        self.lists += 1
        self._serving = {pod["metadata"]["uid"] for pod in pods["items"] if _is_serving(pod)}
        self._note(pods)

    def add_event(self, event: Mapping[str, Any]) -> None:
        pod = event["object"]
        if event["type"] == "ERROR":
            if pod.get("code") == 410:  # that API server's history starts later
                self.resume_from = None
            return
        self._serving.discard(pod["metadata"]["uid"])
        if event["type"] != "DELETED" and _is_serving(pod):
            self._serving.add(pod["metadata"]["uid"])
        self._note(pod)

    def _note(self, latest: Mapping[str, Any]) -> None:
        self.resume_from = latest["metadata"]["resourceVersion"]
        if self.fewest is None or len(self._serving) < self.fewest:
            self.fewest = len(self._serving)


class BudgetWatch:
    """Watches the workload during a `with` block. A broken watch resumes where it stopped."""

    def __init__(self, lab: Access) -> None:
        self._lab = lab
        self._tally = Tally()
        self._ending = threading.Event()

    @property
    def fewest(self) -> int:
        if self._tally.fewest is None:
            raise LabError("The watch has not started. Use it in a `with` block.")
        return self._tally.fewest

    @property
    def gaps(self) -> int:
        """How often the watch could not resume and listed again. A dip may hide in a gap."""
        return self._tally.lists - 1

    def __enter__(self) -> Self:
        wait_for(self._list, seconds=60)
        self._thread = ThreadPoolExecutor(1)
        self._watching = self._thread.submit(self._watch)
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._thread.shutdown()
        self._watching.result()

    def _watch(self) -> None:
        while not self._ending.wait(0.1):
            self._follow(seconds=5)
        self._follow(seconds=1)  # whatever happened just before the block ended

    def _list(self) -> str | None:
        done = self._lab.run("kubectl", "get", "--request-timeout=3s", "--raw", _PODS)
        if done.returncode:
            return f"the list of pods ({done.stderr.strip()})"
        self._tally.add_list(json.loads(done.stdout))
        return None

    def _follow(self, seconds: int) -> None:
        if self._tally.resume_from is None and self._list():
            return
        url = f"{_PODS}&watch=1&timeoutSeconds={seconds}&resourceVersion={self._tally.resume_from}"
        watch = ("kubectl", "get", f"--request-timeout={seconds + 2}s", "--raw", url)
        with subprocess.Popen(
            self._lab.command(*watch),
            env=self._lab.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as kubectl:
            for line in kubectl.stdout or ():
                if line.endswith(b"\n"):  # a connection may break in the middle of an event
                    self._tally.add_event(json.loads(line))


def _is_serving(pod: Mapping[str, Any]) -> bool:
    return is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
