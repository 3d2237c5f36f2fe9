"""Read what can block an eviction or a new pod: disruption budgets and admission webhooks."""

from kubehop.concurrently import concurrently
from kubehop.kube.client import Api
from kubehop.model.cluster.workloads import Budget, Webhook
from kubehop.model.selector import matches
from kubehop.model.value import Document

_ADMISSION = "/apis/admissionregistration.k8s.io/v1"


async def list_budgets(api: Api) -> tuple[Budget, ...]:
    return tuple(map(_budget, await api.list("/apis/policy/v1/poddisruptionbudgets", Document)))


def _budget(listed: Document) -> Budget:
    metadata, spec, status = (listed.get(part) or {} for part in ("metadata", "spec", "status"))
    current = status.get("observedGeneration") == metadata.get("generation")
    return Budget(
        metadata["namespace"],
        metadata["name"],
        spec.get("selector"),
        spec.get("minAvailable"),
        spec.get("maxUnavailable"),
        expected=status.get("expectedPods", 0) if current else 0,
        allowed=status.get("disruptionsAllowed", 0) if current else 0,
        lets_unready_go=spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow",
        owned=bool(metadata.get("ownerReferences")),
        spare=max(0, status.get("expectedPods", 0) - status.get("desiredHealthy", 0)),
    )


async def list_webhooks(api: Api) -> tuple[Webhook, ...]:
    """List the webhooks that reject new pods while their service is down."""
    hooks = [
        hook
        for kind in ("mutating", "validating")
        for listed in await api.list(f"{_ADMISSION}/{kind}webhookconfigurations", Document)
        for hook in listed.get("webhooks") or ()
        if hook.get("failurePolicy") != "Ignore"
        and hook["clientConfig"].get("service")
        and any(map(_is_about_new_pods, hook.get("rules") or ()))
    ]
    return tuple(filter(None, await concurrently((_webhook(api, hook) for hook in hooks), 8)))


def _is_about_new_pods(rule: Document) -> bool:
    wanted = {"operations": "CREATE", "apiGroups": "", "apiVersions": "v1", "resources": "pods"}
    return rule.get("scope") != "Cluster" and all(
        {value, f"{value}/*", "*", "*/*"}.intersection(rule.get(key) or ())
        for key, value in wanted.items()
    )


async def _webhook(api: Api, hook: Document) -> Webhook | None:
    named = hook["clientConfig"]["service"]
    home = f"/api/v1/namespaces/{named['namespace']}"
    service = await api.find(f"{home}/services/{named['name']}")
    if not service or not (selector := service["spec"].get("selector")):
        return None
    labels = (await api.get(home))["metadata"].get("labels") or {}
    return Webhook(
        hook["name"],
        named["namespace"],
        {"matchLabels": selector},
        covers_namespace=matches(hook.get("namespaceSelector") or {}, labels),
        object_selector=hook.get("objectSelector") or {},
        conditional=bool(hook.get("matchConditions")),
    )
