"""Read a cluster for a restore, when its API and its etcd may be down."""
