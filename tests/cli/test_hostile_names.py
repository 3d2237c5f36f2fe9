"""A node chooses its own labels and address, and a snapshot's file may give it any name."""

import re
from pathlib import Path

from kubehop.files.saved import save
from kubehop.model.layout import APISERVER
from kubehop.model.value import to_json
from tests.plan.example import cluster, edited, node_of, with_node

EVIL = "[red]seen\x1b]0;x\a\x9b2J\r$(id)/../x"
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def test_a_nodes_name_labels_and_address_cannot_drive_the_terminal(kubehop):
    snapshot = cluster("cp2", "w2")
    labels = node_of(snapshot, "w2").labels | {EVIL: EVIL}
    text = to_json(with_node(snapshot, "w2", labels=labels, address=EVIL))
    Path("s.json").write_bytes(text.replace(b'"w2"', to_json(EVIL).strip()))
    for command in ("plan", "plan -o json"):
        ran = kubehop(f"upgrade {command} 1.32.3 --snapshot s.json")
        assert "[red]seen" in ran.out
        assert not CONTROL.search(ran.out + ran.err)


def test_a_probes_bearer_token_is_not_saved(tmp_path):
    header = "httpHeaders: [{name: Authorization, value: Bearer hunter2hunter2hunter2}]"
    snapshot = edited(
        cluster("cp2"), "cp2", APISERVER, "httpGet:\n", f"httpGet:\n        {header}\n"
    )
    save(tmp_path / "saved.json", snapshot)
    saved = (tmp_path / "saved.json").read_text()
    assert "value: redacted-" in saved
    assert "hunter2" not in saved
