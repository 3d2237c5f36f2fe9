"""`certs renew`: renew the certificates of the control plane and of the kubelets."""
