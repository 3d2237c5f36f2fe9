"""The operator: the KubeadmCluster resource, and `reconcile` in a loop that serves it.

`controller` watches, and decides when a round is due. Each `round` is a process of its own, so
that the memory and the secrets of a plan are gone when it ends.
"""
