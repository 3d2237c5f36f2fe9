"""Read Ansible, Kubespray and KubeOne inventories."""
