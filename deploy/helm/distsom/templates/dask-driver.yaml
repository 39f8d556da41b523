{{- if eq .Values.engine "dask" }}
{{- if .Values.ray.maxWorkers }}{{ fail "ray.maxWorkers needs engine=ray." }}{{ end }}
{{- $name := include "distsom.name" . }}
{{- $container := dict "root" . "size" .Values.driver "env" (include "distsom.dask.env" (dict "root" . "host" "$(POD_IP)")) }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-driver
  {{- include "distsom.metadata" (dict "root" .) | nindent 2 }}
spec:
  {{- include "distsom.lifetime" . | nindent 2 }}
  backoffLimit: {{ .Values.retries }}
  {{- include "distsom.dask.disruptions" . | nindent 2 }}
      - action: FailJob  # a fault of the data or of the command, which no further try can mend
        onExitCodes: {containerName: driver, operator: In, values: [1, 2]}
  template:
    metadata:
      {{- include "distsom.metadata" (dict "root" . "component" "driver") | nindent 6 }}
    spec:
      restartPolicy: Never  # a new pod for each try, so that the logs of a failed one stay
      {{- include "distsom.pod" (dict "root" . "role" .Values.driver) | nindent 6 }}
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
            {{- range include "distsom.steps" . | fromJsonArray }}
            - {{ replace "$" "$$" . | toJson }}
            {{- end }}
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
