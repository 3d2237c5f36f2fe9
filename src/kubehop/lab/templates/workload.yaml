apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ name }}, namespace: default}
spec:
  replicas: {{ replicas }}
  selector:
    matchLabels: {app: {{ name }}}
  template:
    metadata:
      labels: {app: {{ name }}}
    spec:
      terminationGracePeriodSeconds: 2
{% if workers < 2 %}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node-role.kubernetes.io/master, operator: Exists}
{% endif %}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: {{ name }}}
      containers:
        - name: httpd
          image: {{ image }}
          # As process 1, httpd would ignore SIGTERM.
          command: [sh, -c, "trap 'exit 0' TERM; httpd -f -p 8080 -h /etc & wait"]
          readinessProbe:
            httpGet: {path: /hostname, port: 8080}
            periodSeconds: 1
            timeoutSeconds: 5
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{ name }}, namespace: default}
spec:
  minAvailable: {{ min_available }}
  selector:
    matchLabels: {app: {{ name }}}
