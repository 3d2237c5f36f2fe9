import pytest

from kubehop.host.sandbox.complaint import complaint_in

LATE = (
    "E0101 11:26:02.118 12 oidc.go:382] oidc authenticator: initializing plugin: dial udp "
    "[::1]:53: connect: cannot assign requested address\n"
)


@pytest.mark.parametrize("error", ['"no such file"', "<\n\tno such file\n >"])
def test_a_line_that_is_logged_after_the_reason_does_not_hide_it(error):
    said = f'E0101 11:26:02.117 12 run.go:72] "command failed" err={error}\n{LATE}'
    assert complaint_in(said) == "no such file"
