"""Store hand edits where kubeadm keeps them."""
