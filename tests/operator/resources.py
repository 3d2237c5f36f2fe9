"""A KubeadmCluster in a cluster in memory, and the operator's rounds on it."""

from dataclasses import replace

from kubehop.cli.commands.operator import goal_for
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.shared import Options
from kubehop.engine.interrupt import Interrupt
from kubehop.model.events import ignore
from kubehop.operator import resource
from kubehop.operator.supervision import one_round
from tests.memory import access


def declare(cluster, **spec):
    """Create the resource, or merge these fields into its spec."""
    if resource.NAME in cluster.api.objects[resource.PLURAL]:
        cluster.api.patch(resource.PLURAL, resource.NAME, {"spec": spec})
        return
    metadata = {"name": resource.NAME, "generation": 1}
    body = {"apiVersion": "kubehop.io/v1alpha1", "metadata": metadata, "spec": spec}
    cluster.api.create(resource.PLURAL, body)


def stored(cluster):
    return cluster.api.get(resource.PLURAL, resource.NAME)


def round_with(backups, signalled=None):
    invocation = Invocation(replace(Options(), backup_dir=backups))
    return lambda opened: one_round(
        opened, lambda spec: goal_for(invocation, backups, spec), signalled or Interrupt()
    )


def play(cluster, backups, listener=ignore):
    """Play one round, and return the status as the API then has it."""
    access.run(cluster, round_with(backups), listener)
    return resource.status_of(stored(cluster))


def true_conditions(status):
    return [each.type for each in status.conditions if each.status == "True"]


def disturbances(cluster):
    """The changes other than the operator's own records, and the binaries that a plan caches."""
    own = ("kubeadmclusters/", "events/", "kubehop-offer", ": stage v")
    return [change for change in cluster.changes if not any(each in change for each in own)]
