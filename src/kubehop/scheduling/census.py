"""Pods by node and by label, so that no selector has to look at them all."""

from collections import defaultdict
from collections.abc import Iterable

from kubehop.model.cluster.workloads import Pod
from kubehop.model.selector import matches
from kubehop.model.value import Document


class Census:
    def __init__(self, pods: Iterable[Pod]) -> None:
        self._by_node: dict[str, list[Pod]] = defaultdict(list)
        self._by_namespace: dict[str, list[Pod]] = defaultdict(list)
        self._by_label: dict[tuple[str, str], dict[str, list[Pod]]] = {}
        for pod in pods:
            self._by_node[pod.node].append(pod)
            self._by_namespace[pod.namespace].append(pod)

    def on(self, node: str) -> list[Pod]:
        return self._by_node.get(node, [])

    def select(self, namespace: str, selector: Document | None) -> list[Pod]:
        if selector is None:
            return []
        wanted = [(key, [value]) for key, value in (selector.get("matchLabels") or {}).items()]
        expressions = selector.get("matchExpressions") or ()
        wanted += [(e["key"], e.get("values") or []) for e in expressions if e["operator"] == "In"]
        fewest = min(
            (self._labelled(namespace, key, values) for key, values in wanted),
            key=lambda groups: sum(map(len, groups)),
            default=[self._by_namespace[namespace]],
        )
        return [pod for group in fewest for pod in group if matches(selector, pod.labels)]

    def _labelled(self, namespace: str, key: str, values: Iterable[str]) -> list[list[Pod]]:
        if (index := self._by_label.get((namespace, key))) is None:
            index = self._by_label[namespace, key] = defaultdict(list)
            for pod in self._by_namespace[namespace]:
                if key in pod.labels:
                    index[pod.labels[key]].append(pod)
        return [index[value] for value in dict.fromkeys(values) if value in index]
