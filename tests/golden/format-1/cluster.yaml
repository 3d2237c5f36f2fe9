format: 1
version: 1.32.3
pools:
- {name: spot, selector: pool=spot, policy: external}
settings:
  kubelet.maxPods: 200
skips: [addon/coredns]
