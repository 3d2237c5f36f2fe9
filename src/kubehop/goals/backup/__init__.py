"""`backup create`: an etcd snapshot and the control plane's files, saved on this machine."""
