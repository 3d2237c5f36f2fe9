"""Run scripts on nodes, and read what they print.

`transport.py` is the interface for reaching a node, and `ssh/` implements it. `shell/` has the
scripts. Code that talks to the Kubernetes API belongs in `kube`.
"""
