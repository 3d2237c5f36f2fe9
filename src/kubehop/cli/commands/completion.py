"""`kubehop completion`."""

import sys
from typing import Literal

from kubehop.cli.app import tree
from kubehop.cli.streams import streams
from kubehop.report.terminal import write


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes commands and options.

    Example: `kubehop completion bash > kubehop.bash`

    Source that file from ~/.bashrc. For zsh, save it as `_kubehop` in a folder on $fpath, and for
    fish as ~/.config/fish/completions/kubehop.fish. kubectl's script covers `kubectl hop`.

    Parameters
    ----------
    shell
        The shell that will read the script.
    """
    write(tree().generate_completion(shell=shell) + "\n")


def for_kubectl() -> None:
    """Print completions for the words so far. kubectl calls this as `kubectl_complete-hop`."""
    *typed, last = sys.argv[1:] or [""]
    at = root = tree()
    for word in typed:
        if not word.startswith("-") and word in at:
            at = at[word]
    offered = [name for name in at if not name.startswith("-")]
    if not offered:
        options = at.assemble_argument_collection(default_parameter=root.default_parameter)
        valued = (each for each in options if typed[-1] in each.names and not each.is_flag())
        if option := next(valued, None):
            offered = list(option.get_choices() or ())
        elif last.startswith("-"):
            offered = [each.name for each in options if each.show and each.name.startswith("--")]
    # With nothing to offer, the shell completes file names.
    lines = [*(word for word in offered if word.startswith(last)), ":4" if offered else ":0"]
    with streams.guarded():
        write("\n".join(lines) + "\n")
