"""The command line: parse, call a workflow, print."""

import os
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from kubehop.cli.app import command_first, tree
from kubehop.errors import InputError, KubehopError, RefusedError

_LABELS = {2: "error", 3: "refused", 4: "paused", 5: "failed"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit code."""
    failure: KubehopError
    try:
        tokens = command_first(sys.argv[1:] if arguments is None else arguments)
        return int(tree(tokens)(tokens) or 0)
    except CycloptsError as error:
        error.verbose = False
        failure = InputError(f"{error} See --help.")
    except KubehopError as error:
        failure = error
    except KeyboardInterrupt:
        failure = RefusedError("Interrupted.")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    from kubehop.report.terminal import show

    show([f"kubehop: {_LABELS[failure.exit_code]}: {failure}"], error=True)
    return failure.exit_code
