{{- if ne .Release.Namespace "kubehop" }}
{{- fail "Install kubehop in its own namespace: pass --namespace kubehop --create-namespace." }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubehop
  namespace: kubehop
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: kubehop
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        # kubehop's drains leave a pod with this label alone.
        app.kubernetes.io/name: kubehop
        app.kubernetes.io/component: operator
    spec:
      serviceAccountName: kubehop
      # It holds the cluster's keys while it takes a backup, so it runs where they already are.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node-role.kubernetes.io/master, operator: Exists}
        # It must be able to come back to the only control-plane node while that is drained.
        - {key: node.kubernetes.io/unschedulable, operator: Exists}
      terminationGracePeriodSeconds: 60
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        {{- if .Values.backupClaim }}
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        {{- end }}
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: {{ required "Set image to one built from deploy/Containerfile." .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - operator
            - run
            - --in-cluster
            - --listen=:8080
            {{- if .Values.backupClaim }}
            - --backup-dir=/backups/kubehop
            {{- end }}
            {{- range .Values.args }}
            - {{ quote . }}
            {{- end }}
          env: {{ toJson .Values.env }}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 12
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 60
            periodSeconds: 30
            timeoutSeconds: 12
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            {{- if .Values.backupClaim }}
            - {name: backups, mountPath: /backups}
            {{- end }}
      volumes:
        - name: scratch
          emptyDir: {}
        {{- if .Values.backupClaim }}
        - name: backups
          persistentVolumeClaim:
            claimName: {{ quote .Values.backupClaim }}
        {{- end }}
