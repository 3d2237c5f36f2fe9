"""Each goal as a command: a function of an `Access` and `Limits` that approves its own plan."""

from dataclasses import replace

from kubehop.engine.converge import converge, unasked
from kubehop.files.declaration import Declaration
from kubehop.goals.adopt.goal import AdoptEdits
from kubehop.goals.backup.goal import CreateBackup
from kubehop.goals.certs.goal import RenewCertificates
from kubehop.goals.defrag.goal import Defragment
from kubehop.goals.join.goal import JoinNode
from kubehop.goals.prune.goal import PruneNodes
from kubehop.goals.reconcile.goal import Reconcile
from kubehop.goals.reconcile.sequence import reconcile
from kubehop.goals.recover.goal import RecoverEtcd
from kubehop.goals.remove.goal import RemoveNode
from kubehop.goals.roll.goal import RollHosts
from kubehop.goals.rotate.ca.goal import RotateAuthorities
from kubehop.goals.rotate.ca.scheme import Authorities
from kubehop.goals.rotate.encryption.scheme import EncryptionKey
from kubehop.goals.rotate.endpoint.scheme import Endpoint
from kubehop.goals.rotate.goal import Rotate
from kubehop.goals.rotate.tokens.scheme import ServiceAccountKey
from kubehop.goals.settings.goal import ChangeSettings
from kubehop.goals.settings.requests import set_and_unset
from kubehop.goals.skips.goal import StoreSkips, adding_and_removing
from kubehop.goals.upgrade.goal import Upgrade
from kubehop.model.events import ignore
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.request import Request, Upkeep
from kubehop.model.version import Version


def reaching(goal, approve=unasked, interrupt=None):
    def command(access, limits):
        access.leads = ("cp1",)
        return converge(access, goal, approve, limits, interrupt)

    command.goal = goal
    return command


def upgrade_to(version):
    return Upgrade(Request(Version.parse(version)), {})


def removing(name):
    return reaching(RemoveNode(name))


def joining(host, like):
    return reaching(JoinNode(host, like))


def rotating_cas(*names, same_key=False, pauses=False):
    return reaching(RotateAuthorities(Authorities(names, same_key), pauses=pauses))


def rolling(**fields):
    return reaching(RollHosts(Upkeep(**fields)))


def aborting(command):
    return reaching(replace(command.goal, abort=True))


def waiving(command, *checks):
    return reaching(replace(command.goal, waivers=checks))


def setting(*assignments, waivers=()):
    return ChangeSettings(replace(set_and_unset(assignments, (), ignore), waivers=waivers), {})


def reconciling(**fields):
    file = Declaration(**fields)
    goal = Reconcile(file, Request(Version.parse(file.version or "1.31.4")), {}, Limits())

    def command(access, limits):
        return reconcile(access, replace(goal, limits=limits), unasked)

    command.goal = goal
    return command


UPGRADE = reaching(upgrade_to("1.32.3"))
TWO_HOPS = reaching(upgrade_to("1.33.4"))
SETTINGS = reaching(
    setting(
        "apiServer.extraArgs.profiling=false",
        "apiServer.certSANs=[api.example.com]",
        "kubelet.maxPods=200",
    )
)
RENEW = reaching(RenewCertificates())
ADOPT = reaching(AdoptEdits({}))
DEFRAGMENT = reaching(Defragment())
RECOVER = reaching(RecoverEtcd("cp1"))
BACK_UP = reaching(CreateBackup())
PRUNE = reaching(PruneNodes(kubeadm_backups=True))
SKIP = reaching(StoreSkips(adding_and_removing(["addon/coredns"], [])))
ENCRYPTION_KEY = reaching(Rotate(EncryptionKey()))
TOKEN_KEY = reaching(Rotate(ServiceAccountKey()))
CAS = rotating_cas()
SAME_KEY = rotating_cas(same_key=True)
ENDPOINT = reaching(Rotate(Endpoint("api.example.com:6443")))
REBOOT = rolling(reboot="always")
RUNTIME = rolling(runtime=Version(2, 1, 4))
DECLARED = {"settings": {"scheduler.extraArgs.v": "2"}, "skips": ["addon/coredns"]}
RECONCILE = reconciling(**DECLARED)
RECONCILE_VERSION = reconciling(version="1.32.3", **DECLARED)
