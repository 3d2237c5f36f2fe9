-- Argo CD's health check for a KubeadmCluster. In argocd-cm, it is the value of
-- resource.customizations.health.kubehop.io_KubeadmCluster.
local by_phase = {
  Ready = "Healthy",
  Blocked = "Degraded",
  Failed = "Degraded",
  AwaitingApproval = "Suspended",
  Paused = "Suspended",
}

local status = obj.status
if status == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "The operator has not seen this spec yet." }
end
local health = { status = by_phase[status.phase] or "Progressing", message = status.phase }
if status.awaiting ~= nil then
  health.message = status.awaiting.what
  if status.awaiting["until"] ~= nil then -- A maintenance window is closed.
    health.status = "Suspended"
  end
end
return health
