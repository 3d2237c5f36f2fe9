kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: {{ addresses.advertised("cp1") | tojson }}
nodeRegistration:
  criSocket: {{ cri_socket }}
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
kubernetesVersion: v{{ spec.version }}
controlPlaneEndpoint: {{ addresses.api_endpoint | tojson }}
networking:
  podSubnet: {{ addresses.networks.pods }}
  serviceSubnet: {{ addresses.networks.services }}
{% if spec.kubespray %}
certificatesDir: /etc/kubernetes/ssl
apiServer:
  certSANs: [localhost, 127.0.0.1]
{% endif %}
{% if spec.external_etcd %}
etcd:
  external:
    endpoints: ["https://{{ etcd_endpoint }}"]
    caFile: /etc/kubernetes/pki/etcd/ca.crt
    certFile: /etc/kubernetes/pki/apiserver-etcd-client.crt
    keyFile: /etc/kubernetes/pki/apiserver-etcd-client.key
{% elif spec.etcd_tag %}
etcd:
  local:
    imageTag: {{ spec.etcd_tag | tojson }}
{% endif %}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
oomScoreAdj: 0
# The swap and the disk are the machine's, and no business of a node.
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard:
  imagefs.available: 0%
  nodefs.available: 0%
  nodefs.inodesFree: 0%
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
oomScoreAdj: 0
# The conntrack table is the machine's too.
conntrack:
  maxPerCore: 0
  min: 0
