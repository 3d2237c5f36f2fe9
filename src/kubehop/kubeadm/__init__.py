"""Run the kubeadm binary and read its output.

Its command lines, its config file and its scripts belong here. What differs between releases
belongs in `releases`.
"""
