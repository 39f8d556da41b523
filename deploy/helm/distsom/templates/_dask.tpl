{{- define "distsom.dask.protocol" -}}
{{ ternary "tcp" "tls" (empty .Values.dask.tlsSecret) }}
{{- end }}

{{/* Takes root, and host: where this pod finds the scheduler. */}}
{{- define "distsom.dask.env" -}}
- name: POD_IP
  valueFrom:
    fieldRef: {fieldPath: status.podIP}
- {name: DASK_SCHEDULER_ADDRESS, value: "{{ include "distsom.dask.protocol" .root }}://{{ .host }}:8786"}
- {name: DASK_DISTRIBUTED__DASHBOARD__LINK, value: "http://localhost:8787/status"}
{{- /* So that glibc reuses the memory of one block's arrays for the next. */}}
- {name: MALLOC_MMAP_THRESHOLD_, value: "33554432"}
- {name: MALLOC_TRIM_THRESHOLD_, value: "67108864"}
{{- if .root.Values.dask.tlsSecret }}
- {name: DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION, value: "True"}
- {name: DASK_DISTRIBUTED__COMM__TLS__CA_FILE, value: /etc/distsom/ca.crt}
{{- range list "CLIENT" "SCHEDULER" "WORKER" }}
- {name: DASK_DISTRIBUTED__COMM__TLS__{{ . }}__CERT, value: /etc/distsom/tls.crt}
- {name: DASK_DISTRIBUTED__COMM__TLS__{{ . }}__KEY, value: /etc/distsom/tls.key}
{{- end }}
{{- end }}
{{- end }}

{{/* A pod that was evicted or pre-empted does not count as a failure. */}}
{{- define "distsom.dask.disruptions" -}}
podFailurePolicy:
  rules:
    - action: Ignore
      onPodConditions:
        - {type: DisruptionTarget, status: "True"}
{{- end }}
