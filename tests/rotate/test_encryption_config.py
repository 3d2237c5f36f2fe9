"""The encryption config at each stage."""

import itertools
from datetime import UTC, datetime

import pytest

from kubehop import yamlio
from kubehop.config.encryption import read_encryption_config
from kubehop.goals.rotate.encryption.config import (
    UNENCRYPTED,
    new_key,
    rotated_resources,
    turns_on,
    with_key,
    with_own_comments,
)
from kubehop.model.cluster.encryption import keys_for

KEY = new_key(datetime(2027, 1, 1, tzinfo=UTC))
OLD = {"aescbc": {"keys": [{"name": "old", "secret": "c2VjcmV0IGlzIHNlY3VyZQ=="}]}}
KMS = {"kms": {"apiVersion": "v2", "name": "vault", "endpoint": "unix:///kms.sock"}}
PLAIN = {"identity": {}}


def config(**providers):
    entries = [
        {"resources": [r.replace("all", "*.*")], "providers": p} for r, p in providers.items()
    ]
    return yamlio.dump({"kind": "EncryptionConfiguration", "resources": entries})


def keys(text, place, resource="secrets"):
    return keys_for(read_encryption_config(with_key(text, KEY, place), "").keyring, resource)


def kinds(text, place, resource="secrets"):
    return [f"{key.provider} {key.name[:3]}".strip() for key in keys(text, place, resource)]


@pytest.mark.parametrize(
    "text",
    [
        UNENCRYPTED,
        config(secrets=[OLD]),
        config(secrets=[PLAIN, OLD]),
        config(all=[PLAIN, OLD]),
        config(events=[PLAIN], all=[OLD, KMS, PLAIN]),
    ],
)
def test_each_server_reads_what_one_a_stage_ahead_or_behind_writes(text):
    stages = [keys(text, place) for place in ("absent", "last", "first", "alone")]
    for earlier, later in itertools.pairwise(stages):
        assert earlier[0] in later
        assert later[0] in earlier
    assert set(stages[0]) <= set(stages[2])
    assert stages[0][0] not in stages[3]


def test_turning_it_on_ends_with_secretbox_alone():
    assert turns_on(UNENCRYPTED)
    assert kinds(UNENCRYPTED, "alone") == ["secretbox key"]


def test_the_provider_a_fallback_and_an_exemption_stay():
    text = config(events=[PLAIN], all=[OLD, KMS, PLAIN])
    assert (turns_on(text), rotated_resources(text)) == (False, ["*.*"])
    assert kinds(text, "alone") == ["aescbc key", "kms v2 vau", "identity"]
    assert kinds(text, "alone", "events") == ["identity"]


def test_what_a_kms_encrypts_is_left_as_it_is():
    text = config(secrets=[KMS, OLD], configmaps=[OLD])
    assert rotated_resources(text) == ["configmaps"]
    assert keys(text, "alone") == keys(text, "absent")


COMMENTED = """\
# Owned by the platform team.
kind: EncryptionConfiguration
resources:
  - resources:
      - secrets  # For the audit.
    providers:
      # Made in 2019.
      - aescbc:
          keys:
            - name: old  # Also in the safe.
              secret: c2VjcmV0IGlzIHNlY3VyZQ==
      - identity: {}  # For imports.
"""


def comments_by_line(text):
    """Each comment, with what stands on its line or else on the next one."""
    lines = [line.partition("#") for line in text.splitlines()]
    return {
        comment.strip(): (line.strip() or lines[number + 1][0].strip())
        for number, (line, _, comment) in enumerate(lines)
        if comment
    }


@pytest.mark.parametrize("saved", [COMMENTED, "\ufeff" + COMMENTED.replace("\n", "\r\n")])
def test_comments_stay_at_their_lines_until_those_go(saved):
    expected, text = comments_by_line(COMMENTED), saved
    for place in ("last", "first"):
        text = with_own_comments(with_key(COMMENTED, KEY, place), text)
        assert comments_by_line(text) == expected
        assert with_own_comments(with_key(COMMENTED, KEY, place), text) == text
    assert text.index("name: key-") < text.index("Made in 2019")
    assert with_own_comments(COMMENTED, text) == COMMENTED
    end = with_own_comments(with_key(COMMENTED, KEY, "alone"), text)
    assert expected.keys() - comments_by_line(end).keys() == {"Made in 2019.", "Also in the safe."}


def test_an_abort_leaves_a_node_its_own_comments():
    own = COMMENTED.replace("platform", "storage")
    added = with_own_comments(with_key(COMMENTED, KEY, "last"), own)
    assert comments_by_line(with_own_comments(COMMENTED, added)) == comments_by_line(own)
