"""YAML that would exhaust the stack, the memory or the operator's patience is refused."""

from pathlib import Path

import pytest

from kubehop import yamlio

HEAD = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"


def chain(link, length):
    return "a0: &a0 {k: v}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {link.replace('*', f'*a{n}')}\n" for n in range(length)
    )


PAST_A_LIMIT = {
    "chained lists": (chain("[" * 90 + "*" + "]" * 90, 40), "nested over 100 levels"),
    "chained merges": (chain("{<<: *}", 200), "nested over 100 levels"),
    "doubling merges": (chain("{<<: [*, *]}", 40), "over 100,000 values"),
    "aliased text": (f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 50}]", "over 4 MiB of text"),
    "aliased key": (f"a: &a {{? {'x' * 2**20} : 1}}\nb: [{'*a, ' * 50}]", "over 4 MiB of text"),
    "long number": (f"a: 0x{'f' * 5000}", "over 1,000 digits"),
    "no JSON type": ("a: !!set {b}", "tag:yaml.org,2002:set"),
    "one key in two spellings": ("yes: 1\nYes: 2", "duplicate key 'Yes'"),
}
READERS = (
    "diff f.yaml f.yaml",
    "config validate f.yaml",
    "reconcile f.yaml",
    "upgrade phases --config f.yaml",
    "status --kubeconfig f.yaml",
)


@pytest.mark.parametrize("line", READERS)
@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_every_reader_refuses_past_a_limit(kubehop, line, case):
    text, said = PAST_A_LIMIT[case]
    Path("f.yaml").write_text(HEAD + text)
    ran = kubehop(line)
    assert ran.code == 2
    assert "f.yaml, line " in ran.err
    assert said in ran.err


def test_aliases_and_merges_within_the_limits_are_read():
    document = yamlio.load(chain("[*]", 98) + "b: {<<: *a0, l: w}", "f")
    assert document["a2"] == [[{"k": "v"}]]
    assert document["b"] == {"k": "v", "l": "w"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["", "é\f\x7f\n"])
def test_text_that_is_no_yaml_is_decoded_too(tmp_path, encoding, text):
    (tmp_path / "f").write_text(f"\ufeff{text}", encoding)
    assert yamlio.read_text(tmp_path / "f") == text


def test_a_file_of_countless_options_is_refused_whole(kubehop):
    Path("kubehop.yaml").write_text("".join(f"k{n}: 1\n" for n in range(101)))
    assert "over 100 keys" in kubehop("upgrade phases").err
