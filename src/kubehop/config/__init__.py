"""The settings of kubeadm, the kubelet and kube-proxy: their fields, defaults and keys. Pure."""
