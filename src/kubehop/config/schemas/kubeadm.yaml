# Every field of kubeadm.k8s.io from v1beta2 to v1beta4. schema.py explains the notation, and
# convert.py lists what each version lacks. Source: the Go types in the kubeadm binaries.
ClusterConfiguration:
  apiServer:
    certSANs: [host]
    extraArgs: Arguments
    extraEnvs: [Variable]
    extraVolumes: [Volume]
    timeoutForControlPlane: duration?
  caCertificateValidityPeriod: duration?
  certificatesDir: text
  certificateValidityPeriod: duration?
  clusterName: text
  controllerManager: Component
  controlPlaneEndpoint: text
  dns: {disabled: bool, imageRepository: text, imageTag: text, type: text}
  encryptionAlgorithm: RSA-2048|RSA-3072|RSA-4096|ECDSA-P256|ECDSA-P384
  etcd:
    external:
      caFile: text
      certFile: text
      endpoints: [text]
      httpEndpoints: [text]
      keyFile: text
    local:
      dataDir: text
      extraArgs: Arguments
      extraEnvs: [Variable]
      imageRepository: text
      imageTag: text
      peerCertSANs: [host]
      serverCertSANs: [host]
  featureGates: {each: bool}
  imageRepository: text
  kubernetesVersion: version
  networking: {dnsDomain: text, podSubnet: subnets, serviceSubnet: subnets}
  proxy: {disabled: bool}
  scheduler: Component
  useHyperKubeImage: bool

InitConfiguration:
  bootstrapTokens:
    - description: text
      expires: text
      groups: [text]
      token: text
      ttl: duration?
      usages: [text]
  certificateKey: text
  dryRun: bool
  localAPIEndpoint: Endpoint
  nodeRegistration: Registration
  patches: Patches
  skipPhases: [text]
  timeouts: Timeouts

JoinConfiguration:
  caCertPath: text
  controlPlane?: {certificateKey: text, localAPIEndpoint: Endpoint}
  discovery:
    bootstrapToken:
      apiServerEndpoint: text
      caCertHashes: [text]
      token: text
      unsafeSkipCAVerification: bool
    file: {kubeConfigPath: text}
    timeout: duration?
    tlsBootstrapToken: text
  dryRun: bool
  nodeRegistration: Registration
  patches: Patches
  skipPhases: [text]
  timeouts: Timeouts

ResetConfiguration:
  certificatesDir: text
  cleanupTmpDir: bool
  criSocket: text
  dryRun: bool
  force: bool
  ignorePreflightErrors: [text]
  skipPhases: [text]
  timeouts: Timeouts
  unmountFlags: [text]

UpgradeConfiguration:
  apply:
    allowExperimentalUpgrades: bool
    allowRCUpgrades: bool
    certificateRenewal: bool?
    dryRun: bool
    etcdUpgrade: bool?
    forceUpgrade: bool
    ignorePreflightErrors: [text]
    imagePullPolicy: PullPolicy
    imagePullSerial: bool?
    kubernetesVersion: version
    patches: Patches
    printConfig: bool
    skipPhases: [text]
  diff: {contextLines: int, kubernetesVersion: version}
  node:
    certificateRenewal: bool?
    dryRun: bool
    etcdUpgrade: bool?
    ignorePreflightErrors: [text]
    imagePullPolicy: PullPolicy
    imagePullSerial: bool?
    patches: Patches
    skipPhases: [text]
  plan:
    allowExperimentalUpgrades: bool
    allowRCUpgrades: bool
    dryRun: bool
    etcdUpgrade: bool?
    ignorePreflightErrors: [text]
    kubernetesVersion: version
    printConfig: bool
  timeouts: Timeouts

Component: {extraArgs: Arguments, extraEnvs: [Variable], extraVolumes: [Volume]}
Endpoint: {advertiseAddress: address, bindPort: int}
Patches: {directory: text}
PullPolicy: Always|IfNotPresent|Never
Taint: {effect: NoSchedule|PreferNoSchedule|NoExecute, key: text!, timeAdded: text, value: text}

Registration:
  criSocket: text
  ignorePreflightErrors: [text]
  imagePullPolicy: PullPolicy
  imagePullSerial: bool?
  kubeletExtraArgs: Arguments
  name: text
  taints?: [Taint]

Timeouts:
  controlPlaneComponentHealthCheck: duration?
  discovery: duration?
  etcdAPICall: duration?
  kubeletHealthCheck: duration?
  kubernetesAPICall: duration?
  tlsBootstrap: duration?
  upgradeManifests: duration?

Variable:
  name: text!
  value: text
  valueFrom:
    configMapKeyRef: {key: text, name: text, optional: bool}
    fieldRef: {apiVersion: text, fieldPath: text}
    fileKeyRef: {key: text, optional: bool, path: text, volumeName: text}
    resourceFieldRef: {containerName: text, divisor: quantity, resource: text}
    secretKeyRef: {key: text, name: text, optional: bool}

Volume:
  hostPath: path!
  mountPath: path!
  name: label!
  pathType: DirectoryOrCreate|Directory|FileOrCreate|File|Socket|CharDevice|BlockDevice
  readOnly: bool
