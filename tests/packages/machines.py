"""A throwaway root with a real package manager, signed repositories and stand-in packages.

Its systemd is a script that records what it is asked, and its kubelet prints a version.
"""

import asyncio
import shlex
from pathlib import Path

from kubehop.host.installers.manager import Manager
from kubehop.host.scripts import pack, script
from kubehop.host.transport import Result
from kubehop.lab.build import debs, rootfs
from kubehop.lab.build.cache import cached
from kubehop.lab.files import write
from kubehop.lab.shell import run
from kubehop.model.version import Version

OLD, NEW = Version.parse("1.31.4"), Version.parse("1.32.3")
NAMES = ("kubelet", "kubeadm", "kubectl")
DROP_IN = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"
CONFFILE = "/etc/default/kubelet"
SOURCES = {
    "apt": "/etc/apt/sources.list.d/kubernetes.list",
    "dnf": "/etc/yum.repos.d/kubernetes.repo",
}
RESTART = "systemctl restart kubelet"

# By minor: name, version, and what it needs. Revisions vary, as upstream's do.
RELEASES = {
    "1.31": [
        *((name, "1.31.4-1.1", "") for name in NAMES),
        ("cri-tools", "1.31.1-1.1", ""),
        *(("containerd", f"{version}-1", "") for version in ("1.7.24", "2.1.4", "2.1.40")),
    ],
    "1.32": [
        ("kubelet", "1.32.3-1.1", ""),
        ("kubelet", "1.32.3-2.1", ""),
        ("kubelet", "1.32.30-1.1", ""),
        ("kubectl", "1.32.3-2.1", ""),
        ("kubeadm", "1.32.3-2.1", "cri-tools >= 1.32.0"),
        ("cri-tools", "1.32.0-1.1", ""),
    ],
    # A mirror of the main packages only.
    "1.33": [("kubelet", "1.33.4-1.1", ""), ("kubeadm", "1.33.4-1.1", "cri-tools >= 1.33.0")],
}

_SYSTEMCTL = """#!/bin/sh
[ -d /run/systemd/system ] || { [ "${SYSTEMD_OFFLINE:-}" = 1 ]; exit; }
case $1 in
  show) echo MainPID=999999 ;;
  start | restart) echo "$1 $(kubelet)" >>/asked; kubelet >/running ;;
  stop) echo stop >>/asked ;;
esac
"""
_PROBE = """#!/bin/sh
case $3 in node) echo "True v$(cat /running)" ;; lease) date -u +%Y%m%d%H%M%S%N ;; esac
"""
_ENTER = """
cd "$0" && mount -t overlay -o "lowerdir=$1,upperdir=changes,workdir=work" overlay root &&
mount -t proc none root/proc && mount --rbind /dev root/dev && mount --make-rslave root/dev &&
shift && exec chroot root env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root sh -c "$@"
"""
_SPEC = """Name: {name}
Version: {version}
Release: {release}
Summary: stand-in
License: none
BuildArch: noarch
AutoReqProv: no
{requires}
%description
%install
cp -a {tree}/. %{{buildroot}}
%post
{restart}
%files
{files}
"""


class Machine:
    """A `Host` whose disk is a folder laid over others."""

    name = "node"

    def __init__(self, folder, layers, manager):
        self.folder, self.layers, self.manager = folder, layers, Manager(self, manager)
        self.changes = folder / "changes"
        for name in ("changes", "work", "root"):
            (folder / name).mkdir(parents=True)

    def command(self, text, *args):
        unshare = ("unshare", "--mount", "--net", "--pid", "--fork", "--kill-child")
        lower = ":".join(map(str, self.layers))
        return [*unshare, "sh", "-c", _ENTER, str(self.folder), lower, text, "kubehop", *args]

    async def run(self, text, *args, stdin=b"", timeout=120, check=True):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(*self.command(text, *args), **pipes)
        stdout, stderr = await process.communicate(stdin)
        assert not (check and process.returncode), stderr.decode()
        return Result(process.returncode, stdout, stderr.decode())

    def sh(self, text):
        return run(*self.command(text)).strip()

    def put(self, path, text):
        write(self.changes / path.lstrip("/"), text, 0o755 if text.startswith("#!") else 0o644)

    def listed(self):
        said = self.sh(f"{script(*self.manager.scripts)}\ninstalled {' '.join(NAMES)} cri-tools")
        return dict(map(str.split, said.splitlines()))

    async def lay_job(self, scripts, inputs):
        """As job.sh does, short of handing it to systemd."""
        self.put("/probe/kubectl", _PROBE)
        text = script("journal", *self.manager.scripts, *scripts)
        packed = pack({"run.sh": text, "kubectl-folder": "/probe", "journal": "", **inputs})
        await self.run(
            f"{script()}\nrm -rf $JOB; mkdir -p $JOB; cd $JOB; unpack; : >/asked", stdin=packed
        )

    def run_job(self, beside=""):
        """Its last word and its report."""
        said = self.sh(
            f"cd /var/lib/kubehop/job\n{beside}\nsh run.sh >&2 & echo $! >/job.pid; wait $!\n"
            "tail -n 1 journal; cat report; :"
        )
        end, _, report = said.partition("\n")
        return end.removeprefix("end "), report


def installed_machine(folder, manager):
    """At 1.31.4, with everything held."""
    root = rootfs.node_root() if manager == "apt" else _dnf_root()
    machine = Machine(folder, [root], manager)
    machine.put("/usr/bin/systemctl", _SYSTEMCTL)
    (machine.changes / "run/systemd/system").mkdir(parents=True)
    (_install_debs if manager == "apt" else _install_rpms)(machine)
    machine.sh("kubelet >/running; : >/asked")
    return machine


def republish(node, minor, change):
    """Change the rpms of that minor. The metadata is still signed by the key that it names."""
    node.sh(
        f"cd /mirror/*/*/v{minor}/rpm && {change} && rm -r repodata && createrepo_c . && "
        "gpg --armor --export lab >repodata/repomd.xml.key && "
        "gpg --batch --local-user lab --armor --detach-sign repodata/repomd.xml"
    )


def _tree(folder, name, version):
    tree = folder / f"{name}-{version}"
    write(tree / "usr/bin" / name, f"#!/bin/sh\necho {version.partition('-')[0]}\n", 0o755)
    for path in (DROP_IN, CONFFILE) if name == "kubelet" else ():
        write(tree / path.lstrip("/"), f"# {version}\n")
    return tree


def _install_debs(machine):
    built = machine.folder / "built"
    with debs.signing_key() as gpg:
        for minor, packages in RELEASES.items():
            made = []
            for name, version, needs in packages:
                tree = _tree(built, name, version)
                write(tree / "DEBIAN/postinst", f"#!/bin/sh\nset -e\n{RESTART}\n", 0o755)
                if name == "kubelet":
                    write(tree / "DEBIAN/conffiles", f"{CONFFILE}\n")
                fields = {"Depends": f"{needs.replace(' >', ' (>')})"} if needs else {}
                made.append(debs.build_deb(tree, built, name, version, fields))
            folder = machine.changes / "mirror" / debs.repository_path(minor)
            debs.publish_repository(folder, made, gpg)
    url = "file:/mirror/core:/stable:/v1.31/deb/"
    machine.put("/etc/apt/sources.list", "")
    machine.put(SOURCES["apt"], f"deb [signed-by=/etc/apt/keyrings/k8s-1.31.asc] {url} /\n")
    machine.sh(
        f"cp {url.removeprefix('file:')}Release.key /etc/apt/keyrings/k8s-1.31.asc && "
        f"apt-get update && apt-get install -y {' '.join(NAMES)} cri-tools && "
        "apt-mark hold kubelet kubeadm cri-tools"
    )


def _install_rpms(machine):
    lines = ["gpg --batch --passphrase '' --quick-generate-key lab rsa2048 sign never"]
    for minor, packages in RELEASES.items():
        folder, specs = f"/mirror/core:/stable:/v{minor}/rpm", []
        for name, full, needs in packages:
            tree = _tree(machine.changes / "built", name, full)
            version, _, release = full.partition("-")
            more = [DROP_IN, f"%config(noreplace) {CONFFILE}"] if name == "kubelet" else []
            specs.append(f"/built/{tree.name}.spec")
            spec = _SPEC.format(
                name=name,
                version=version,
                release=release,
                requires=f"Requires: {needs}" if needs else "",
                tree=Path("/built", tree.name),
                restart=RESTART,
                files="\n".join([f"/usr/bin/{name}", *more]),
            )
            machine.put(specs[-1], spec)
        lines += [
            f"rpmbuild -bb -D '_rpmdir {folder}' -D '__os_install_post :' {shlex.join(specs)}",
            f"rpmsign -D '_gpg_name lab' --addsign {folder}/noarch/*.rpm",
            f"createrepo_c {folder}",
            f"gpg --armor --export >{folder}/repodata/repomd.xml.key",
            f"gpg --batch --armor --detach-sign {folder}/repodata/repomd.xml",
        ]
    # Scripts need a /bin/sh that rpm knows of.
    shell = "Name: sh\nVersion: 1\nRelease: 1\nSummary: sh\nLicense: none\nProvides: /bin/sh\n"
    machine.put("/built/sh.spec", f"{shell}%description\n%files\n")
    url = "file:///mirror/core:/stable:/v1.31/rpm/"
    machine.put(
        SOURCES["dnf"],
        f"[kubernetes]\nname=Kubernetes\nbaseurl={url}\ngpgcheck=1\nrepo_gpgcheck=1\n"
        f"gpgkey={url}repodata/repomd.xml.key\nexclude=kubelet kubeadm cri-tools\n",
    )
    machine.put("/etc/dnf/plugins/local.conf", "[main]\nenabled = false\n")
    machine.put("/etc/dnf/vars/releasever", "13\n")
    lines += [
        "rpmbuild -bb -D '_rpmdir /built' /built/sh.spec && rpm -i /built/*/sh-1-1.*.rpm",
        f"dnf install -y --disableexcludes=all {' '.join(NAMES)} cri-tools",
        "dnf versionlock add kubectl",
    ]
    machine.sh("set -e; exec >&2\n" + "\n".join(lines))


def _dnf_root():
    packages = "dnf,rpm,createrepo-c,gpg,gpg-agent,dnf-plugins-core,busybox-static"
    options = ("--variant=minbase", f"--include={packages}", rootfs.SUITE)
    return cached(
        "debian-dnf", options, lambda to: run("unshare", "--mount", "mmdebstrap", *options, to)
    )
