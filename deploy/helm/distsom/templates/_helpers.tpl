{{/* KubeRay allows 47 characters. */}}
{{- define "distsom.name" -}}
{{- if gt (len .Release.Name) 47 }}{{ fail "The release's name must have at most 47 characters." }}{{ end -}}
{{ .Release.Name }}
{{- end }}

{{/* The label that marks this job's pods. KubeRay overwrites some of the standard ones. */}}
{{- define "distsom.selector" -}}
distsom-job: {{ include "distsom.name" . | quote }}
{{- end }}

{{- define "distsom.labels" -}}
{{ include "distsom.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/part-of: distsom
{{- range $key, $value := .Values.labels }}
{{- if has $key (list "distsom-job" "app.kubernetes.io/instance" "app.kubernetes.io/part-of" "app.kubernetes.io/component") }}
{{- fail (printf "Leave %s out of labels: the chart sets it." $key) }}
{{- end }}
{{ quote $key }}: {{ quote $value }}
{{- end }}
{{- end }}

{{/* That of a job or a pod. Takes root, and for a pod its component. */}}
{{- define "distsom.metadata" -}}
labels: {{- include "distsom.labels" .root | nindent 2 }}
  {{- with .component }}
  app.kubernetes.io/component: {{ . }}
  {{- end }}
{{- with .root.Values.annotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* A Job and a RayJob have the same names for these. */}}
{{- define "distsom.lifetime" -}}
suspend: {{ .Values.suspend }}
{{- with .Values.deadlineSeconds }}
activeDeadlineSeconds: {{ int . }}
{{- end }}
{{- if ge (int .Values.ttlSecondsAfterFinished) 0 }}
ttlSecondsAfterFinished: {{ int .Values.ttlSecondsAfterFinished }}
{{- end }}
{{- end }}

{{- define "distsom.fewestWorkers" -}}
{{- $workers := .Values.workers }}
{{- if gt (int $workers.min) (int $workers.count) }}{{ fail "workers.min must be at most workers.count." }}{{ end }}
{{- int $workers.min | default (int $workers.count) }}
{{- end }}

{{- define "distsom.mebibytes" -}}
{{ mul (regexFind "[0-9]+" . | atoi) (ternary 1024 1 (hasSuffix "Gi" .)) }}
{{- end }}

{{/* The arguments of one command but for --engine, quoted for a shell. Takes root and args. */}}
{{- define "distsom.step" -}}
{{- $args := list }}
{{- $output := "" }}
{{- $resumes := false }}
{{- range .args }}
  {{- /* Helm reads a whole number in a file as a float, and would print a million as 1e+06. */}}
  {{- $arg := ternary . (int64 . | toString) (kindIs "string" .) }}
  {{- if regexMatch "^--(engine|n-workers|timeout)(=|$)" $arg }}
    {{- fail (printf "Leave %s out of args: the values engine, workers and waitSeconds set it." $arg) }}
  {{- end }}
  {{- if has (last $args) (list "-o" "--output") }}{{ $output = $arg }}{{ end }}
  {{- if hasPrefix "--output=" $arg }}{{ $output = trimPrefix "--output=" $arg }}{{ end }}
  {{- if regexMatch "^-o." $arg }}{{ $output = trimPrefix "-o" $arg }}{{ end }}
  {{- if regexMatch "^--checkpoint(=|$)" $arg }}{{ $resumes = true }}{{ end }}
  {{- $args = append $args $arg }}
{{- end }}
{{- if and (has (first $args) (list "fit" "sweep")) $output (not $resumes) }}
  {{- $args = append $args (printf "--checkpoint=%s.checkpoint" $output) }}
{{- end }}
{{- $args = append $args (printf "--n-workers=%s" (include "distsom.fewestWorkers" .root)) }}
{{- $words := list }}
{{- range append $args (printf "--timeout=%d" (int .root.Values.waitSeconds)) }}
  {{- $words = append $words (printf "'%s'" (replace "'" `'\''` .)) }}
{{- end }}
{{- join " " $words }}
{{- end }}

{{/* Every step, as a JSON list. */}}
{{- define "distsom.steps" -}}
{{- if and .Values.steps (ne (join " " .Values.args) "fit som /data/input.zarr -o /data/som.npz") }}
  {{- fail "Give args or steps, not both." }}
{{- end }}
{{- $steps := list }}
{{- range .Values.steps | default (list .Values.args) }}
  {{- $steps = append $steps (include "distsom.step" (dict "root" $ "args" .)) }}
{{- end }}
{{- toJson $steps }}
{{- end }}

{{- define "distsom.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* What every pod has. Takes root, role (the values of workers or of driver), and token if the pod must reach the API server. */}}
{{- define "distsom.pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: {{ .token | default false }}
enableServiceLinks: false
{{- with $values.serviceAccountName }}
serviceAccountName: {{ quote . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $name := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with ternary (get $.role $name) (get $values $name) (hasKey $.role $name) }}
{{ $name }}: {{ toJson . }}
{{- end }}
{{- end }}
volumes:
  - name: tmp
    emptyDir: {}
  {{- with $values.data.claim }}
  - name: data
    persistentVolumeClaim:
      claimName: {{ quote . }}
  {{- end }}
  {{- if eq $values.engine "ray" }}
  - name: settings
    configMap:
      name: {{ include "distsom.name" .root | quote }}
  {{- else if $values.dask.tlsSecret }}
  - name: settings
    secret:
      secretName: {{ quote $values.dask.tlsSecret }}
      defaultMode: 0440
  {{- end }}
  {{- range $values.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* What every container has. Takes root, size (cpu and memory), and env for further variables. */}}
{{- define "distsom.container" -}}
{{- $values := .root.Values -}}
{{- $tag := ternary $values.image.tag (int64 $values.image.tag | toString) (kindIs "string" $values.image.tag) -}}
{{- if and $tag $values.image.digest }}{{ fail "Give image.tag or image.digest, not both." }}{{ end -}}
{{- $version := ternary (printf ":%s" ($tag | default .root.Chart.AppVersion)) (printf "@%s" $values.image.digest) (empty $values.image.digest) -}}
image: {{ printf "%s%s" $values.image.repository $version | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
workingDir: /tmp
{{ include "distsom.containerSecurity" . }}
resources:
  {{- range list "requests" "limits" }}
  {{ . }}: {cpu: {{ $.size.cpu | quote }}, memory: {{ $.size.memory }}}
  {{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if $values.data.claim }}
  - {name: data, mountPath: {{ quote $values.data.mountPath }}}
  {{- end }}
  {{- if or (eq $values.engine "ray") $values.dask.tlsSecret }}
  - {name: settings, mountPath: /etc/distsom, readOnly: true}
  {{- end }}
  {{- range $values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- with $values.data.s3.existingSecret }}
envFrom:
  - secretRef:
      name: {{ quote . }}
{{- end }}
env:
  - {name: OMP_NUM_THREADS, value: {{ .size.cpu | quote }}}
  {{- if $values.data.s3.existingSecret }}
  - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
  {{- end }}
  {{- with $values.data.s3.endpoint }}
  - {name: AWS_ENDPOINT_URL, value: {{ quote . }}}
  {{- end }}
  {{- with $values.data.s3.region }}
  - {name: AWS_DEFAULT_REGION, value: {{ quote . }}}
  {{- end }}
  {{- .env | trim | nindent 2 }}
  {{- range $values.env }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
