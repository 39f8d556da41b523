{{- if eq .Values.engine "ray" }}
{{- if .Values.dask.tlsSecret }}{{ fail "dask.tlsSecret needs engine=dask." }}{{ end }}
{{- $name := include "distsom.name" . }}
{{- $count := int .Values.workers.count }}
{{- $most := int .Values.ray.maxWorkers | default $count }}
{{- if lt $most $count }}{{ fail "ray.maxWorkers must be 0, or at least workers.count." }}{{ end }}
{{- $env := `- {name: RAY_USAGE_STATS_ENABLED, value: "0"}` }}
# An entry point passes through two shells that lose its quotes, so the arguments travel in a file.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $name }}
  labels: {{- include "distsom.labels" . | nindent 4 }}
data:
  {{- $script := "set -e\n" }}
  {{- $steps := include "distsom.steps" . | fromJsonArray }}
  {{- range initial $steps }}
  {{- $script = printf "%sdistsom %s --engine=ray\n" $script . }}
  {{- end }}
  job.sh: {{ printf "%sexec distsom %s --engine=ray\n" $script (last $steps) | toJson }}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: {{ quote $name }}
  {{- include "distsom.metadata" (dict "root" .) | nindent 2 }}
spec:
  {{- include "distsom.lifetime" . | nindent 2 }}
  entrypoint: bash /etc/distsom/job.sh
  backoffLimit: {{ .Values.retries }}
  preRunningDeadlineSeconds: {{ int .Values.waitSeconds }}
  shutdownAfterJobFinishes: true
  submitterPodTemplate:
    metadata:
      {{- include "distsom.metadata" (dict "root" . "component" "submitter") | nindent 6 }}
    spec:
      restartPolicy: Never
      {{- include "distsom.pod" (dict "root" . "role" .Values.driver) | nindent 6 }}
      containers:
        - name: submitter
          {{- include "distsom.container" (dict "root" . "size" (dict "cpu" 1 "memory" "1Gi") "env" $env) | nindent 10 }}
  rayClusterSpec:
    rayVersion: {{ quote .Values.ray.version }}
    authOptions:
      mode: token
    {{- if gt $most $count }}
    enableInTreeAutoscaling: true
    autoscalerOptions:
      {{- include "distsom.containerSecurity" . | nindent 6 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
    {{- end }}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams:
        num-cpus: "0"
        object-store-memory: {{ mul (div (include "distsom.mebibytes" .Values.driver.memory) 5) 1048576 | quote }}
      template:
        metadata:
          {{- include "distsom.metadata" (dict "root" . "component" "driver") | nindent 10 }}
        spec:
          {{- include "distsom.pod" (dict "root" . "role" .Values.driver "token" (gt $most $count)) | nindent 10 }}
          containers:
            - name: head
              {{- include "distsom.container" (dict "root" . "size" .Values.driver "env" $env) | nindent 14 }}
    workerGroupSpecs:
      - groupName: workers
        replicas: {{ $count }}
        minReplicas: {{ $count }}
        maxReplicas: {{ $most }}
        rayStartParams:
          num-cpus: {{ quote .Values.workers.cpu }}
          object-store-memory: {{ mul (div (include "distsom.mebibytes" .Values.workers.memory) 2) 1048576 | quote }}
        template:
          metadata:
            {{- include "distsom.metadata" (dict "root" . "component" "worker") | nindent 12 }}
          spec:
            {{- include "distsom.pod" (dict "root" . "role" .Values.workers) | nindent 12 }}
            containers:
              - name: worker
                {{- include "distsom.container" (dict "root" . "size" .Values.workers "env" $env) | nindent 16 }}
{{- end }}
