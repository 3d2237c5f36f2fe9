"""`nodes remove`: take a dead or living node out of the cluster and of etcd."""
