"""Run scripts as root through a login shell and sudo, over SSH or on this machine."""
