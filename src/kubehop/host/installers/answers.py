"""Parse the output of apt and dnf into an `Offer`."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from kubehop.host.transport import last_lines
from kubehop.model.cluster.packages import Offer, Package, Problem, Transaction
from kubehop.model.version import Version

_NAME, _VERSION = r"\w[\w.+-]*", r"\d[\w.+:~^-]*"
_WANTED = re.compile(rf"({_NAME})=({_VERSION})")
_APT_INSTALL = re.compile(rf"(?m)^Inst ({_NAME})\S* (?:\[\S+\] )?\(({_VERSION}) ")
_APT_REMOVE = re.compile(rf"(?m)^(?:Remv|Purg) ({_NAME})")
_DNF_SECTION = re.compile(r"(?m)^(Install|Upgrad|Downgrad|Reinstall|Remov)ing.*:\n((?: .*\n)+)")
# A row wraps after a long name.
_DNF_ROW = re.compile(rf"(?m)^ ({_NAME})\s+\w+\s+(?:0:)?({_VERSION})\s")
_DNF_REPLACED = re.compile(rf"(?m)^ +replacing +({_NAME}?)(?:\.\w+ +\d|\s+\w+\s+\d)")
_ERROR = re.compile(r"(?i)^[EW]: (?!Download is performed|Some index)|error|fail|status code")
_URL = re.compile(r"(\w+://)(?:[^/\s]*@)?([^/\s]*)[^\s')\]]*")


def read_offer(
    manager: str, release: Version, output: Mapping[str, str], sources: Iterable[str]
) -> Offer:
    """Parse the output of `repository.sh offer`."""
    if "missing" in output:
        return Offer(problem=_absence(output["missing"].strip(), release, output["refreshed"]))
    if "together" not in output:
        return Offer(problem=Problem("conflict", quotable(output.get("together-failed", ""), 5)))

    wanted = [Package(*match) for match in _WANTED.findall(output["wanted"])]
    together = _transaction(manager, output["together"])
    # One that is listed at its version already is installed again: its file may be another.
    together = Transaction(tuple(dict.fromkeys((*wanted, *together.installs))), together.removes)
    names = {package.name for package in together.installs}
    installed = (line.partition(" ") for line in output["installed"].splitlines())
    holds = output["holds"].split()
    return Offer(
        together,
        _transaction(manager, output["kubeadm"]) if "kubeadm" in output else None,
        installed={name: version for name, _, version in installed if name in names},
        held=tuple(name for name in sorted(names) if any(fnmatchcase(name, h) for h in holds)),
        edited=tuple(output["edited"].splitlines()),
        sources=tuple(sorted(sources)),
    )


def quotable(text: str, lines: int = 3) -> str:
    """Shorten output for a message. Only a URL's host is kept: the rest may hold a token."""
    return " ".join(last_lines(_URL.sub(r"\1\2/...", text), lines).split("\n"))


def _absence(name: str, release: Version, refreshed: str) -> Problem:
    """Explain why a package is not offered. Only a failure of Kubernetes' repository is blamed."""
    about_us = re.compile(rf"(?i)kube(?!hop)|k8s|{re.escape(str(release.series))}")
    errors = [line for line in refreshed.splitlines() if _ERROR.search(line)]
    if ours := [line for line in errors if about_us.search(line)]:
        return Problem("repository", quotable("\n".join(ours)))
    others = f" Not every repository could be read: {quotable(errors[-1])}" if errors else ""
    return Problem("missing", f"No repository of the node has {name} {release}.{others}")


def _transaction(manager: str, text: str) -> Transaction:
    if manager == "apt":
        installs, removes = _APT_INSTALL.findall(text), _APT_REMOVE.findall(text)
    else:
        sections = [(verb, _DNF_ROW.findall(rows)) for verb, rows in _DNF_SECTION.findall(text)]
        installs = [row for verb, rows in sections if verb != "Remov" for row in rows]
        removes = [name for verb, rows in sections if verb == "Remov" for name, _ in rows]
        removes += [name for name in _DNF_REPLACED.findall(text) if name not in dict(installs)]
    return Transaction(tuple(Package(*each) for each in installs), tuple(removes))
