import tomllib

import pytest

from kubehop.config.containerd import keeping, removed_in_2
from kubehop.errors import InputError

CRI, PAUSE = "io.containerd.grpc.v1.cri", "registry.k8s.io/pause:3.8"
CONFIG = f"""\
# Ask the platform team first.
version = 2

[plugins."{CRI}".containerd.runtimes.runc.options]
  SystemdCgroup = true

[plugins."{CRI}".registry.mirrors."docker.io"]
  endpoint = ["https://mirror.example"]
"""


@pytest.mark.parametrize("text", [CONFIG, "\ufeff" + CONFIG.replace("\n", "\r\n")])
def test_defaults_that_change_are_spelled_out_and_the_rest_stays(text):
    kept = keeping(text, "config.toml", PAUSE)
    wanted = tomllib.loads(CONFIG)
    wanted["plugins"][CRI]["sandbox_image"] = PAUSE
    wanted["plugins"][CRI]["registry"]["config_path"] = ""
    assert tomllib.loads(kept) == wanted
    assert kept.startswith("# Ask the platform team first.")
    assert keeping(kept, "config.toml", "another/pause:1") == kept


def test_a_node_with_no_config_keeps_its_pause_image():
    kept = tomllib.loads(keeping("", "config.toml", PAUSE))
    assert kept == {"version": 2, "plugins": {CRI: {"sandbox_image": PAUSE}}}


def test_only_removed_settings_that_are_in_use_count():
    unused = 'systemd_cgroup = false\n[default_runtime]\nruntime_type = ""\n'
    assert removed_in_2(unused, "config.toml") == []
    used = 'systemd_cgroup = true\n[runc]\nruntime_type = "io.containerd.runc.v1"\n'
    assert removed_in_2(used, "") == ["systemd_cgroup", "runtime_type = io.containerd.runc.v1"]


def test_a_config_that_is_not_toml_is_named():
    with pytest.raises(InputError, match=r"w1:config\.toml is not TOML"):
        removed_in_2("version = ", "w1:config.toml")
