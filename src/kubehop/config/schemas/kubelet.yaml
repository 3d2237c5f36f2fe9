# Every field of kubelet.config.k8s.io/v1beta1 from 1.23 to 1.37. schema.py explains the notation.
# Source: the Go types in the kubeadm binaries up to 1.34, and k8s.io/kubelet after that.
KubeletConfiguration:
  address: text
  allowedUnsafeSysctls: [text]
  authentication:
    anonymous:
      enabled: bool?
    webhook:
      cacheTTL: duration
      enabled: bool?
    x509: {clientCAFile: text}
  authorization:
    mode: Webhook|AlwaysAllow
    webhook: {cacheAuthorizedTTL: duration, cacheUnauthorizedTTL: duration}
  cgroupDriver: systemd|cgroupfs
  cgroupRoot: text
  cgroupsPerQOS: bool?
  clusterDNS: [address]
  clusterDomain: text
  configMapAndSecretChangeDetectionStrategy: Get|Cache|Watch
  containerLogMaxFiles: int?
  containerLogMaxSize: text
  containerLogMaxWorkers: int?
  containerLogMonitorInterval: duration?
  containerRuntimeEndpoint: text
  contentType: text
  cpuCFSQuota: bool?
  cpuCFSQuotaPeriod: duration?
  cpuManagerPolicy: none|static
  cpuManagerPolicyOptions: {each: text}
  cpuManagerReconcilePeriod: duration
  crashLoopBackOff:
    maxContainerRestartPeriod: duration?
  defaultPodSysctls: {each: text}
  enableContentionProfiling: bool
  enableControllerAttachDetach: bool?
  enableDebugFlagsHandler: bool?
  enableDebuggingHandlers: bool?
  enableProfilingHandler: bool?
  enableServer: bool?
  enableSystemLogHandler: bool?
  enableSystemLogQuery: bool?
  enforceNodeAllocatable?: [text]
  eventBurst: int
  eventRecordQPS: int?
  evictionHard?: {each: text}
  evictionMaxPodGracePeriod: int
  evictionMinimumReclaim: {each: text}
  evictionPressureTransitionPeriod: duration
  evictionSoft: {each: text}
  evictionSoftGracePeriod: {each: text}
  failCgroupV1: bool?
  failSwapOn: bool?
  featureGates: {each: bool}
  fileCheckFrequency: duration
  hairpinMode: promiscuous-bridge|hairpin-veth|none
  healthzBindAddress: text
  healthzPort: int?
  httpCheckFrequency: duration
  imageGCHighThresholdPercent: int?
  imageGCLowThresholdPercent: int?
  imageMaximumGCAge: duration
  imageMinimumGCAge: duration
  imagePullCredentialsVerificationPolicy: text
  imageServiceEndpoint: text
  iptablesDropBit: int?
  iptablesMasqueradeBit: int?
  kernelMemcgNotification: bool
  kubeAPIBurst: int
  kubeAPIQPS: int?
  kubeletCgroups: text
  kubeReserved: {each: text}
  kubeReservedCgroup: text
  localStorageCapacityIsolation: bool?
  logging: Logging
  makeIPTablesUtilChains: bool?
  maxOpenFiles: int
  maxParallelImagePulls: int?
  maxPods: int
  memoryManagerPolicy: None|Static|BestEffort
  memoryReservationPolicy: text
  memorySwap: {swapBehavior: text}
  memoryThrottlingFactor: number?
  mergeDefaultEvictionSettings: bool?
  nodeLeaseDurationSeconds: int
  nodeStatusMaxImages: int?
  nodeStatusReportFrequency: duration
  nodeStatusUpdateFrequency: duration
  oomScoreAdj: int?
  podCIDR: text
  podLogsDir: text
  podPidsLimit: int?
  podsPerCore: int
  port: int
  preloadedImagesVerificationAllowlist: [text]
  protectKernelDefaults: bool
  providerID: text
  qosReserved: {each: text}
  readOnlyPort: int
  registerNode: bool?
  registerWithTaints: [Taint]
  registryBurst: int
  registryPullQPS: int?
  reservedMemory: [{limits: {each: quantity}, numaNode: int}]
  reservedSystemCPUs: text
  resolvConf: text?
  rotateCertificates: bool
  runOnce: bool
  runtimeRequestTimeout: duration
  seccompDefault: bool?
  serializeImagePulls: bool?
  serverTLSBootstrap: bool
  showHiddenMetricsForVersion: text
  shutdownGracePeriod: duration
  shutdownGracePeriodByPodPriority: [{priority: int, shutdownGracePeriodSeconds: int}]
  shutdownGracePeriodCriticalPods: duration
  singleProcessOOMKill: bool?
  staticPodPath: text
  staticPodURL: text
  staticPodURLHeader: {each: [text]}
  streamingConnectionIdleTimeout: duration
  syncFrequency: duration
  systemCgroups: text
  systemReserved: {each: text}
  systemReservedCgroup: text
  tlsCertFile: text
  tlsCipherSuites: [text]
  tlsCurvePreferences: [int]
  tlsMinVersion: text
  tlsPrivateKeyFile: text
  topologyManagerPolicy: none|best-effort|restricted|single-numa-node
  topologyManagerPolicyOptions: {each: text}
  topologyManagerScope: container|pod
  tracing?:
    endpoint: text?
    samplingRatePerMillion: int?
  userNamespaces:
    idsPerPod: int?
  volumePluginDir: text
  volumeStatsAggPeriod: duration

Logging:
  flushFrequency: interval
  format: text
  options: {json: LogStream, text: LogStream}
  sanitization: bool
  verbosity: int
  vmodule: [{filePattern: text, verbosity: int}]

LogStream: {infoBufferSize: quantity, splitStream: bool}
