# Every field of kubelet.config.k8s.io/v1beta1 from 1.23 to 1.37. schema.py explains the notation.
# Source: the Go types in the kubeadm binaries up to 1.34, and k8s.io/kubelet after that.
KubeletConfiguration:
  address: text = 0.0.0.0
  allowedUnsafeSysctls: [text]
  authentication:
    anonymous:
      enabled: bool?
    webhook:
      cacheTTL: duration = 2m
      enabled: bool?
    x509: {clientCAFile: text}
  authorization:
    mode: Webhook|AlwaysAllow
    webhook:
      cacheAuthorizedTTL: duration = 5m
      cacheUnauthorizedTTL: duration = 30s
  cgroupDriver: systemd|cgroupfs
  cgroupRoot: text
  cgroupsPerQOS: bool?
  clusterDNS: [address]
  clusterDomain: text
  configMapAndSecretChangeDetectionStrategy: Get|Cache|Watch
  containerLogMaxFiles: int? = 5
  containerLogMaxSize: quantity-text = 10Mi
  containerLogMaxWorkers: int?
  containerLogMonitorInterval: duration?
  containerRuntimeEndpoint: text
  contentType: text
  cpuCFSQuota: bool?
  cpuCFSQuotaPeriod: duration?
  cpuManagerPolicy: none|static
  cpuManagerPolicyOptions: {each: text}
  cpuManagerReconcilePeriod: duration = 10s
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
  enforceNodeAllocatable?: "[text] = [pods]"
  eventBurst: int
  eventRecordQPS: int?
  evictionHard?: {each: quantity-text}
  evictionMaxPodGracePeriod: int
  evictionMinimumReclaim: {each: quantity-text}
  evictionPressureTransitionPeriod: duration = 5m
  evictionSoft: {each: quantity-text}
  evictionSoftGracePeriod: {each: duration-text}
  failCgroupV1: bool?
  failSwapOn: bool? = true
  featureGates: {each: bool}
  fileCheckFrequency: duration = 20s
  hairpinMode: promiscuous-bridge|hairpin-veth|none
  healthzBindAddress: text
  healthzPort: int?
  httpCheckFrequency: duration = 20s
  imageGCHighThresholdPercent: int? = 85
  imageGCLowThresholdPercent: int? = 80
  imageMaximumGCAge: duration
  imageMinimumGCAge: duration = 2m
  imagePullCredentialsVerificationPolicy: text
  imageServiceEndpoint: text
  iptablesDropBit: int?
  iptablesMasqueradeBit: int?
  kernelMemcgNotification: bool
  kubeAPIBurst: int
  kubeAPIQPS: int?
  kubeletCgroups: text
  kubeReserved: {each: quantity-text}
  kubeReservedCgroup: text
  localStorageCapacityIsolation: bool?
  logging: Logging
  makeIPTablesUtilChains: bool?
  maxOpenFiles: int
  maxParallelImagePulls: int?
  maxPods: int = 110
  memoryManagerPolicy: None|Static|BestEffort
  memoryReservationPolicy: text
  memorySwap: {swapBehavior: text}
  memoryThrottlingFactor: number?
  mergeDefaultEvictionSettings: bool?
  nodeLeaseDurationSeconds: int
  nodeStatusMaxImages: int?
  nodeStatusReportFrequency: duration
  nodeStatusUpdateFrequency: duration
  oomScoreAdj: int? = -999
  podCIDR: text
  podLogsDir: text
  podPidsLimit: int?
  podsPerCore: int
  port: int = 10250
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
  runtimeRequestTimeout: duration = 2m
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
  streamingConnectionIdleTimeout: duration = 4h
  syncFrequency: duration = 1m
  systemCgroups: text
  systemReserved: {each: quantity-text}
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
  volumeStatsAggPeriod: duration = 1m

Logging:
  flushFrequency: interval = 5s
  format: text = text
  options: {json: LogStream, text: LogStream}
  sanitization: bool
  verbosity: int
  vmodule: [{filePattern: text, verbosity: int}]

LogStream: {infoBufferSize: quantity, splitStream: bool}
