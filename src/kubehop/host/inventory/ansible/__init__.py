"""Read an inventory as Ansible does, without running Ansible or anything that the files name."""
