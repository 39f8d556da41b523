{{- if eq .Values.engine "dask" }}
{{- $name := include "distsom.name" . }}
{{- $env := include "distsom.dask.env" (dict "root" . "host" (printf "%s-scheduler" $name)) }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-workers
  {{- include "distsom.metadata" (dict "root" .) | nindent 2 }}
spec:
  {{- include "distsom.lifetime" . | nindent 2 }}
  parallelism: {{ .Values.workers.count }}
  backoffLimit: {{ mul .Values.workers.count (add1 .Values.retries) }}
  {{- include "distsom.dask.disruptions" . | nindent 2 }}
  template:
    metadata:
      {{- include "distsom.metadata" (dict "root" . "component" "worker") | nindent 6 }}
    spec:
      restartPolicy: Never
      {{- include "distsom.pod" (dict "root" . "role" .Values.workers) | nindent 6 }}
      containers:
        - name: worker
          command: [bash, -c, {{ .Files.Get "files/dask-worker.sh" | quote }}, worker]
          args:
            - $(DASK_SCHEDULER_ADDRESS)
            - --host=$(POD_IP)
            - --protocol={{ include "distsom.dask.protocol" . }}
            - --nthreads={{ .Values.workers.cpu }}
            - --memory-limit={{ div (mul (include "distsom.mebibytes" .Values.workers.memory) 9) 10 }}MiB
            - --death-timeout={{ int .Values.waitSeconds }}
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          {{- include "distsom.container" (dict "root" . "size" .Values.workers "env" $env) | nindent 10 }}
{{- end }}
