import pytest

from kubehop.diff.shapes.flags import parse_flags, read_flags_file, without_flags
from kubehop.errors import InputError
from tests.diff.recorded import CLUSTER


@pytest.mark.parametrize(
    ("argv", "flags"),
    [
        (["--a=b=c", "--d", "e", "--f"], {"--a": ["b=c"], "--d": ["e"], "--f": ["true"]}),
        (["--a=2", "--a=1", "--b="], {"--a": ["2", "1"], "--b": [""]}),
        (["-conf", "/etc/Corefile", "--n", "-1"], {"-conf": ["/etc/Corefile"], "--n": ["-1"]}),
        (["--a", "--", "--b=1"], {"--a": ["true"]}),
        (["-ec", "exec etcd --name=x"], {}),
    ],
)
def test_parse_flags(argv, flags):
    assert parse_flags(argv) == flags


@pytest.mark.parametrize(
    "text",
    [
        'KUBELET_KUBEADM_ARGS="--a=1 --b=2"\n',
        "KUBELET_KUBEADM_ARGS='--a=1  --b=2'",
        "KUBELET_KUBEADM_ARGS=--a=1 --b=2\n",
        '\ufeffKUBELET_KUBEADM_ARGS="--a=1 \\\r\n  --b=2"\r\n',
        '# KUBELET_KUBEADM_ARGS="--c"\nOTHER=1\nKUBELET_KUBEADM_ARGS="--a=1 --b=2"\n',
        'KUBELET_KUBEADM_ARGS="--old"\nKUBELET_KUBEADM_ARGS="--a=1 --b=\\"2\\""\n',
    ],
)
def test_the_file_is_read_as_systemd_reads_it(text):
    assert read_flags_file(text, "f")["args"] == ["--a=1", "--b=2"]


def test_an_open_quote_names_its_line():
    with pytest.raises(InputError, match="f, line 2: the quotes"):
        read_flags_file('# note\nKUBELET_KUBEADM_ARGS="--a=1\n', "f")


def test_a_flag_leaves_the_recorded_file():
    text = (CLUSTER / "w1/kubeadm-flags.env").read_text()
    gone = " --pod-infra-container-image=registry.k8s.io/pause:3.10"
    assert gone in text
    assert without_flags(text, ["--pod-infra-container-image"]) == text.replace(gone, "")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("--x=1 --a  --b", "--a  --b"),
        ("--a --x 1 --b --x=2", "--a --b"),
        ("--x=1", ""),
        ("--xy=1 --a=--x", "--xy=1 --a=--x"),
    ],
)
def test_removing_a_flag_keeps_every_other_byte(before, after):
    file = '# keep --x=1\r\nKUBELET_KUBEADM_ARGS="{}"\r\n'
    assert without_flags(file.format(before), ["--x"]) == file.format(after)
