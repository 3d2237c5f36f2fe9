"""The command line: parse the arguments, run a goal or a query, and print the result."""

import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from kubehop.cli.app import command_first, dispatch
from kubehop.cli.streams import streams
from kubehop.errors import InputError, KubehopError, RefusedError

_LABELS = {2: "error", 3: "refused", 4: "paused", 5: "failed"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    with streams.guarded():
        code = _run(sys.argv[1:] if arguments is None else arguments)
        if failure := streams.output_failure:
            advice = "The output is incomplete. Free some space, or send it elsewhere."
            code = max(code, _fail(InputError(f"{failure} {advice}")))
    return code


def _run(arguments: Sequence[str]) -> int:
    tokens = list(arguments)
    try:
        tokens = command_first(tokens)
        return dispatch(tokens)
    except CycloptsError as error:
        from kubehop.cli.habits import pointer_for

        error.verbose = False
        return _fail(InputError(pointer_for(tokens) or f"{error} See --help."))
    except KubehopError as error:
        return _fail(error)
    except KeyboardInterrupt:
        return _fail(RefusedError("Interrupted."))


def _fail(failure: KubehopError) -> int:
    from kubehop.report.terminal import show

    show([f"kubehop: {_LABELS[failure.exit_code]}: {failure}"], error=True)
    return failure.exit_code
