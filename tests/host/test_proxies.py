import os

import httpx
import pytest

from kubehop.host.proxies import environment_proxy

PROXY = "http://proxy:3128"


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", "localhost 127.0.0.2 [::1]", "api.corp 192.0.2.1"),
        ("fd00::/8, 10.0.0.0/8", "10.1.2.3:6443 [fd00::5]:6443", "11.0.0.1 [fe00::5] api.corp"),
        ("fd00::443,[fd00::6]:6443", "[fd00::443]:1 [fd00::6]:6443", "[fd00::] [fd00::6]"),
        ("192.0.2.1:443", "192.0.2.1", "192.0.2.1:6443 192.0.2.11"),
        ("Corp", "corp api.corp:6443", "acorp corp.com"),
        (".corp,*.lan:6443", "api.corp api.lan:6443", "corp api.lan"),
        ("a,*", "api.corp 192.0.2.1", ""),
        ("[,:,/,10.0.0.0/99,2.1", "", "api.corp 192.0.2.1"),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, direct, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    expected = dict.fromkeys(direct.split()) | dict.fromkeys(proxied.split(), PROXY)
    assert {h: environment_proxy(httpx.URL(f"https://{h}")) for h in expected} == expected


def test_all_proxy_counts_only_on_request(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", PROXY)
    url = httpx.URL("https://api.corp")
    assert (environment_proxy(url), environment_proxy(url, or_all_proxy=True)) == (None, PROXY)
