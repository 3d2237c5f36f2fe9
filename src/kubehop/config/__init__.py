"""The settings of kubeadm, the kubelet and kube-proxy: their fields, defaults and keys.

A new field or default goes in `schemas/`. `meaning` says when two values are the same, and
`settings` is what `kubehop config` works with. Nothing here reads a cluster.
"""
