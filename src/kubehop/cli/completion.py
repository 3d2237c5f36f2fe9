"""`kubehop completion`."""

from typing import Literal

from kubehop.cli.app import tree


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes commands and options.

    Example: `kubehop completion bash > kubehop.bash`

    Source that file from ~/.bashrc. For zsh, save it as `_kubehop` in a folder on $fpath, and for
    fish as ~/.config/fish/completions/kubehop.fish.

    Parameters
    ----------
    shell
        The shell that will read the script.
    """
    print(tree().generate_completion(shell=shell))
