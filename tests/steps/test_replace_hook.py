"""An external pool's hook outlives the terminal, since half of its work may be worse than none."""

from types import SimpleNamespace

import pytest

from kubehop.errors import RefusedError
from kubehop.model.ledger import Ledger
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.request import Pool
from kubehop.model.planning.steps import Replace
from kubehop.model.version import Version
from kubehop.steps.workers.replace import await_replacement


async def test_a_hang_up_does_not_end_it_and_its_output_is_passed_on(capsys):
    hooks = {"a": "echo before; kill -HUP $$; echo after >&2; exit 7"}
    access = SimpleNamespace(working=print)
    run = SimpleNamespace(limits=Limits(hooks=hooks), access=access, ledger=Ledger())
    with pytest.raises(RefusedError, match="exited with 7"):
        await await_replacement(run, Replace(Pool("a", "a=b"), ("w1",), Version(1, 32, 3)))
    assert capsys.readouterr().err == "before\nafter\n"
