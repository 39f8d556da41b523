{{- if eq .Values.engine "dask" }}
{{- if .Values.ray.maxWorkers }}{{ fail "ray.maxWorkers needs engine=ray." }}{{ end }}
{{- $name := include "distsom.name" . }}
{{- $container := dict "root" . "size" .Values.driver "env" (include "distsom.dask.env" (dict "root" . "host" "$(POD_IP)")) }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-driver
  labels: {{- include "distsom.labels" . | nindent 4 }}
spec:
  backoffLimit: {{ .Values.retries }}
  {{- include "distsom.dask.disruptions" . | nindent 2 }}
  template:
    metadata:
      labels: {{- include "distsom.labels" . | nindent 8 }}
        app.kubernetes.io/component: driver
    spec:
      restartPolicy: Never  # a new pod for each try, so that the logs of a failed one stay
      {{- include "distsom.pod" (dict "root" .) | nindent 6 }}
      initContainers:
        - name: scheduler
          restartPolicy: Always
          command: [dask, scheduler]
          args:
            - --host=$(POD_IP)
            - --port=8786
            - --protocol={{ include "distsom.dask.protocol" . }}
            - --dashboard-address=127.0.0.1:8787  # it has no login, so only port-forward may reach it
          ports:
            - {name: scheduler, containerPort: 8786}
          startupProbe:
            exec:
              command: [python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8787/health')"]
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 90
          {{- include "distsom.container" $container | nindent 10 }}
      containers:
        - name: driver
          command: [bash, -c, {{ .Files.Get "files/dask-driver.sh" | quote }}, driver]
          args:
            {{- /* Kubernetes expands $(NAME), and reads $$ as $. */}}
            {{- range include "distsom.args" . | fromJsonArray }}
            - {{ replace "$" "$$" . | toJson }}
            {{- end }}
            - --engine=$(DASK_SCHEDULER_ADDRESS)
          {{- include "distsom.container" $container | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-scheduler
  labels: {{- include "distsom.labels" . | nindent 4 }}
spec:
  type: ClusterIP
  selector: {{- include "distsom.selector" . | nindent 4 }}
    app.kubernetes.io/component: driver
  ports:
    - {name: scheduler, port: 8786}
{{- end }}
