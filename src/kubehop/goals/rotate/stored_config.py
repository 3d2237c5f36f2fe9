"""Keep kubeadm-config in step with a rotation, for kubeadm and for nodes that join later."""

from collections.abc import Callable

from kubehop.config.settings import Settings
from kubehop.model import layout
from kubehop.observe.cluster import read_api
from kubehop.plan.edits.adoption import store
from kubehop.plan.settings.history import settings_of
from kubehop.steps.context import Run
from kubehop.steps.objects import update


async def store_settings(run: Run, edit: Callable[[Settings], Settings]) -> None:
    now = await read_api(run.access.api)
    cluster = edit(settings_of(now)).cluster
    if step := store(now, layout.KUBEADM_CONFIG, "ClusterConfiguration", cluster):
        await update(run, step)
