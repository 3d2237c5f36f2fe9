import json
from pathlib import Path

import pytest

from kubehop.diff.compare import compare
from kubehop.diff.redact import (
    redact,
    redact_difference,
    redact_document,
    redact_file,
    redact_patch,
)
from kubehop.diff.redact.vault import MARKER, hide, open_vault, vault
from kubehop.diff.shapes.flags import read_flags_file
from kubehop.model import layout
from tests.diff.recorded import CLUSTER, main, manifest, with_flags

SECRET = "hunter2"
RENDERS = Path(__file__).parents[1] / "recorded/renders"


@pytest.fixture(autouse=True)
def _no_secret_is_known():
    open_vault()


def plain(text):
    return MARKER.sub("*", text)


def corefile(text):
    return redact_document({"data": {"Corefile": text}})["data"]["Corefile"]


@pytest.mark.parametrize(
    "text",
    [
        "token: hunter2\n",
        "client-key-data: hunter2",
        '{"password": "hunter2"}',
        "--oidc-client-secret=hunter2",
        "DB_PASS=hunter2",
        "HTTPS_PROXY=http://me:hunter2@proxy.example:3128",
        "https_proxy=hunter2@proxy.example:3128",
        "GET https://me:a/b?hunter2@example.com/a failed.",
        "GET https://example.com/a?b=hunter2&mail=a@b failed.",
        "kubeadm join --token hunter2 --certificate-key hunter2",
        "-----BEGIN EC PRIVATE KEY-----\nhunter2\n-----END EC PRIVATE KEY-----\n",
    ],
)
def test_a_message_loses_what_looks_like_a_secret(text):
    clean = redact(text)
    assert (SECRET in clean, "redacted-" in clean) == (False, True)
    assert redact(clean) == clean


@pytest.mark.parametrize(
    "text",
    [
        "Run it with -l tokenizer=gpu.",
        "bootstrap-token: skipped",
        "kube-apiserver rejects --oidc-client-secret: unknown flag",
        "registry.example/pause@sha256:0123456789abcdef",
        "https://10.0.0.1:2379,https://10.0.0.2:2379 for ops@laptop",
    ],
)
def test_an_ordinary_message_stays(text):
    assert redact(text) == text


def test_a_message_loses_a_secret_that_was_read_in_any_form():
    secrets = ('a "b" c!', "changeme", "user=me,word=x7Qp0aLm3")
    for secret in secrets:
        hide(secret)
    said = (
        f'{json.dumps(secrets[0])}, {secrets[0]}, "changeme", bad word x7Qp0aLm3, please changeme'
    )
    assert plain(redact(said)) == '"*", *, "*", bad word *, please changeme'


@pytest.mark.parametrize(
    "path",
    [*sorted(CLUSTER.glob("[cw]*/*")), *sorted(RENDERS.glob("*/*.yaml"))],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_what_kubeadm_writes_is_shown_whole(path):
    assert redact_file(path.read_text()) == path.read_text()


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("DB_PASS=hunter2 # why\r\nGOGC=50\n", "DB_PASS=*\r\nGOGC=50\n"),
        ("\ufeffA_B='one\nhunter2'\n; hunter2\n", "\ufeffA_B='*'\n; *\n"),
        ('KUBELET_ARGS="--v=2 --a=hunter2 --b hunter2"', 'KUBELET_ARGS="--v=2 --a=* --b *"'),
        ('KUBELET_ARGS="--v=2 \\\n --max-pods 9"', 'KUBELET_ARGS="--v=2 \\\n --max-pods 9"'),
        ("KUBELET_ARGS=--a='hunter2", "KUBELET_ARGS=--a=*"),
        ("A_B=true\naHVudGVyMjE=\n", "A_B=true\n*\n"),
        (
            '[Service]\nEnvironment="KUBELET_ARGS=--v=2 --a=hunter2" B=hunter2\nRestart=always\n',
            '[Service]\nEnvironment="KUBELET_ARGS=--v=2 --a=*" B=*\nRestart=always\n',
        ),
        (
            "[Service]\nExecStart=\nExecStart=/usr/bin/kubelet $KUBELET_ARGS --a=hunter2\n",
            "[Service]\nExecStart=\nExecStart=/usr/bin/kubelet $KUBELET_ARGS --a=*\n",
        ),
        ("[Service]\nSetCredential=db:hunter2\n", "[Service]\nSetCredential=*\n"),
        ("hunter2: admin\n", "*"),
        ("kind: Secret\nname: hunter2\n", "*"),
        ("kind: Pod # hunter2\n", "# *\nkind: Pod\n"),
        ('{"kind": "Pod", "pin": 123456}', '{"kind": "Pod", "pin": "*"}'),
    ],
)
def test_a_file_keeps_only_what_is_known_to_be_harmless(text, wanted):
    clean = redact_file(text)
    assert plain(clean) == wanted
    assert redact_file(clean) == clean


def test_a_redacted_flags_file_is_still_read_as_its_process_is():
    clean = redact_file('KUBELET_KUBEADM_ARGS="--a=\\"b c\\" --v=2"\n')
    assert read_flags_file(clean, "")["args"] == [f"--a={hide('b c')}", "--v=2"]


def test_a_stray_manifest_that_is_not_yaml_still_says_whose_place_it_may_take():
    clean = redact_file("a: hunter2\na: 2\nname: etcd\n", f"{layout.MANIFESTS}/etcd.bak")
    assert plain(clean) == "*\nname: etcd"


def test_a_corefile_keeps_its_layout_and_its_ordinary_plugins():
    text = """.:53 {
    forward . 10.0.0.1 tls://me:hunter2@9.9.9.9 # hunter2
    hosts { 10.0.0.5 db.example }
    rewrite name a.example b.example
    route53 example.org.:Z1 {
        aws_access_key AKIA "hunter2 {
        hunter2"
    }
}
"""
    wanted = """.:53 {
    forward . 10.0.0.1 tls://*@9.9.9.9 # *
    hosts { 10.0.0.5 db.example }
    rewrite name a.example b.example
    route53 * {
        aws_access_key * *
    }
}
"""
    assert plain(clean := corefile(text)) == wanted
    assert (corefile(clean), vault().reveal(clean)) == (clean, text)


def test_a_patch_stays_one_that_kubeadm_can_apply():
    steps = [{"op": "add", "path": "/spec/containers/0/command/-", "value": "--v=2"}]
    assert redact_patch(json.dumps(steps)) == json.dumps(steps)
    steps[0]["value"] = "--a=hunter2"
    assert json.loads(redact_patch(json.dumps(steps)))[0]["value"] == f"--a={hide(SECRET)}"
    assert plain(redact_patch("# one\n# hunter2\n")) == "# *\n"


def test_a_redacted_diff_stays_true():
    one, same, other = (
        redact_document(with_flags(manifest(), {"--token": value})) for value in "aab"
    )
    assert compare(one, same) == []
    assert [each.label for each in compare(one, other)] == ["--token"]


def test_a_difference_is_redacted_as_its_documents_are():
    def pod(secret, **more):
        result = with_flags(manifest(), {"--a": secret, "--b": [secret] * 2, "--v": secret[-1]})
        variables = {"A": secret, "GOGC": secret[-1], **more}
        main(result)["env"] = [{"name": name, "value": text} for name, text in variables.items()]
        result["metadata"]["annotations"] = {"a": secret}
        return result

    old, new = pod(SECRET), pod(f"{SECRET}3", B=SECRET)
    clean = list(map(redact_difference, compare(old, new)))
    assert clean == compare(redact_document(old), redact_document(new))
    assert (len(clean), SECRET in str(clean)) == (7, False)
