apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kubeadmclusters.kubehop.io
spec:
  group: kubehop.io
  names:
    kind: KubeadmCluster
    plural: kubeadmclusters
    singular: kubeadmcluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .spec.version
      name: Target
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.progress
      name: Progress
      type: string
    - jsonPath: .status.awaiting.since
      name: Since
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The cluster that it is in. Whoever can write it is root on every node.
        properties:
          metadata:
            properties:
              name:
                enum:
                - cluster
                type: string
            type: object
          spec:
            description: The cluster as it should be. What is left out stays as it is.
            properties:
              approval:
                description: Whether a plan waits for `approve`.
                enum:
                - manual
                - automatic
                type: string
              approve:
                description: The `status.plan.digest` of the plan to run.
                type: string
              dropEdits:
                description: The IDs of hand edits to remove.
                items:
                  type: string
                type: array
              hosts:
                description: What is done to the hosts. With a new `version`, each is drained once for all of it.
                properties:
                  onlyIfNeeded:
                    description: Reboot only the nodes that ask for it.
                    type: boolean
                  reboot:
                    description: Each new text, such as 2027-01, asks for one reboot of every node.
                    pattern: ^[A-Za-z0-9._:-]{0,63}$
                    type: string
                  runtime:
                    description: The version of containerd, as `kubehop nodes runtime` takes it.
                    pattern: ^[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}$
                    type: string
                type: object
              limits:
                description: The pace of a run. Each replaces the operator's option of the same name.
                properties:
                  detachTimeout:
                    description: How long to wait for a drained node's volumes to detach.
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(h|m|s))+)$
                    type: string
                  drainEstimate:
                    description: What a drain usually takes here, for the plan's duration and for windows.
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(h|m|s))+)$
                    type: string
                  drainTimeout:
                    description: The time limit for one node's drain, such as 10m.
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(h|m|s))+)$
                    type: string
                  maxFailures:
                    description: Start no more workers once this many have failed.
                    minimum: 1
                    type: integer
                  maxUnavailable:
                    description: 'Workers to roll at once: a count or a percentage.'
                    pattern: ^[1-9][0-9]{0,5}%?$
                    x-kubernetes-int-or-string: true
                  poolLabel:
                    description: Each value of this node label is a pool, with its own canary and limit.
                    type: string
                  zoneLabel:
                    description: Roll one zone or rack at a time, going by this node label.
                    type: string
                type: object
              paused:
                description: Stop after the step in hand, and start nothing.
                type: boolean
              pools:
                items:
                  description: Workers that are treated alike. A node belongs to the first pool that selects it.
                  properties:
                    hold:
                      description: Leave it on its version. A route that skew then forbids is refused.
                      type: boolean
                    maxUnavailable:
                      description: 'How many of its nodes may be unavailable at once: a count, or a percentage of the pool.'
                      pattern: ^[1-9][0-9]{0,5}%?$
                      x-kubernetes-int-or-string: true
                    name:
                      pattern: ^[A-Za-z0-9][A-Za-z0-9_-]*$
                      type: string
                    policy:
                      description: Upgraded where it stands, or replaced by something else and never logged in to.
                      enum:
                      - in-place
                      - external
                      type: string
                    selector:
                      description: A label selector, as kubectl takes it.
                      type: string
                  required:
                  - name
                  - selector
                  type: object
                type: array
              renewCertificatesBeforeDays:
                description: Renew the control plane's certificates this long before they expire, with no approval.
                maximum: 300
                minimum: 1
                type: integer
              rotate:
                description: Each new text, such as a date, asks for one rotation. Taking it away again aborts that.
                properties:
                  authorities:
                    description: The CAs to rotate. The default is all.
                    items:
                      enum:
                      - cluster
                      - front-proxy
                      - etcd
                      type: string
                    type: array
                  ca:
                    description: As `kubehop rotate ca`. At each pause it waits for `approve`, whatever `approval` says.
                    type: string
                  encryptionKey:
                    description: As `kubehop rotate encryption-key`.
                    type: string
                  noPause:
                    description: Do not wait for clients outside the cluster.
                    type: boolean
                  sameKey:
                    description: Only extend the life of the CAs.
                    type: boolean
                  serviceAccountKey:
                    description: As `kubehop rotate service-account-key`.
                    type: string
                type: object
              settings:
                description: Keys as `kubehop config set` takes them. null unsets one.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              skips:
                description: The phases that the cluster stores as skipped.
                items:
                  type: string
                type: array
              unset:
                description: Settings to remove. `kubectl apply` drops a null in `settings`.
                items:
                  type: string
                type: array
              version:
                description: The Kubernetes version. 1.33 means its newest patch.
                type: string
              via:
                description: Exact versions for the hops between.
                items:
                  type: string
                type: array
              waivers:
                description: Checks to go ahead despite, as --waive takes them.
                items:
                  type: string
                type: array
              windows:
                description: Work only within these, such as 'Sat,Sun 22:00-04:00 Europe/Berlin'.
                items:
                  type: string
                type: array
              workers:
                description: Roll workers to the version, only as skew demands, or never.
                enum:
                - all
                - minimal
                - hold
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the operator has last seen and done.
            properties:
              awaiting:
                description: What must happen before the operator goes on.
                properties:
                  since:
                    type: string
                  until:
                    type: string
                  what:
                    type: string
                required:
                - what
                - since
                type: object
              certificatesExpire:
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  - observedGeneration
                  type: object
                type: array
              fingerprint:
                type: string
              observedGeneration:
                type: integer
              phase:
                enum:
                - AwaitingApproval
                - Blocked
                - Failed
                - Paused
                - Planning
                - Ready
                - Running
                - Waiting
                type: string
              plan:
                description: The plan in hand, without its secrets. Set spec.approve to its digest to run it.
                properties:
                  diff:
                    type: string
                  digest:
                    type: string
                  findings:
                    items:
                      properties:
                        check:
                          type: string
                        fix:
                          type: string
                        message:
                          type: string
                        severity:
                          type: string
                        subject:
                          type: string
                      required:
                      - check
                      - severity
                      - subject
                      - message
                      - fix
                      type: object
                    type: array
                  summary:
                    type: string
                required:
                - digest
                - summary
                - findings
                - diff
                type: object
              progress:
                type: string
              version:
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
