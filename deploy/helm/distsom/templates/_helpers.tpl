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
{{- end }}

{{- define "distsom.mebibytes" -}}
{{ mul (regexFind "[0-9]+" . | atoi) (ternary 1024 1 (hasSuffix "Gi" .)) }}
{{- end }}

{{/* The arguments of distsom but for --engine, as a JSON list. */}}
{{- define "distsom.args" -}}
{{- $args := list }}
{{- $output := "" }}
{{- $resumes := false }}
{{- range .Values.args }}
  {{- /* Helm reads a whole number in a file as a float, and would print a million as 1e+06. */}}
  {{- $arg := ternary . (int64 . | toString) (kindIs "string" .) }}
  {{- if regexMatch "^--(engine|n-workers|timeout)(=|$)" $arg }}
    {{- fail (printf "Leave %s out of args: the values engine, workers.count and waitSeconds set it." $arg) }}
  {{- end }}
  {{- if has (last $args) (list "-o" "--output") }}{{ $output = $arg }}{{ end }}
  {{- if hasPrefix "--output=" $arg }}{{ $output = trimPrefix "--output=" $arg }}{{ end }}
  {{- if regexMatch "^--checkpoint(=|$)" $arg }}{{ $resumes = true }}{{ end }}
  {{- $args = append $args $arg }}
{{- end }}
{{- if and (eq (first $args) "fit") $output (not $resumes) }}
  {{- $args = append $args (printf "--checkpoint=%s.checkpoint" $output) }}
{{- end }}
{{- concat $args (list (printf "--n-workers=%d" (int .Values.workers.count)) (printf "--timeout=%d" (int .Values.waitSeconds))) | toJson }}
{{- end }}

{{- define "distsom.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* What every pod has. Takes root, and token if the pod must reach the API server. */}}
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
{{- with $values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with $values.tolerations }}
tolerations: {{ toJson . }}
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
{{- end }}

{{/* What every container has. Takes root, size (cpu and memory), and env for further variables. */}}
{{- define "distsom.container" -}}
{{- $values := .root.Values -}}
{{- $tag := ternary $values.image.tag (int64 $values.image.tag | toString) (kindIs "string" $values.image.tag) -}}
image: {{ printf "%s:%s" $values.image.repository ($tag | default .root.Chart.AppVersion) | quote }}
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
{{- end }}
