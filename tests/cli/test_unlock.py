"""`unlock` removes what a killed run has left on the nodes."""

import json

from kubehop.steps.workers.autoscalers import KEYS, MARK


def test_it_lets_autoscalers_back(kubehop, cluster):
    def annotations():
        return cluster.api.get("nodes", "w1")["metadata"]["annotations"]

    before = dict(annotations())
    mark = json.dumps({"format": 1, "before": dict.fromkeys(KEYS)})
    annotations().update(dict.fromkeys(KEYS, "true") | {MARK: mark})
    assert kubehop("unlock").code == 0
    assert annotations() == before
