"""`etcd defrag`: give the free pages of etcd's database back, one member at a time."""
