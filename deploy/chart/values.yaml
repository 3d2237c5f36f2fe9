# Built from deploy/Containerfile. Required.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# More options of `kubehop operator run`, such as --binaries=URL or --gate-condition=...
args: []
env: []

# A PersistentVolumeClaim for backups and logs. With none, backups go to the control-plane nodes.
backupClaim: ""

# Planning for 5,000 nodes takes about 600 MB.
resources:
  requests:
    cpu: 50m
    memory: 150Mi

# More rules for its ClusterRole, such as `get` on the object of a --gate-condition.
extraRules: []

# Needs the Prometheus operator's CRDs.
monitoring:
  enabled: false
  labels: {}
