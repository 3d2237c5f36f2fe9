"""`etcd recover`: regain a lost quorum from the data of one member that is left."""
