{{- if .Values.networkPolicy }}
# Whoever reaches a scheduler or a head can run code there.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "distsom.name" . | quote }}
  labels: {{- include "distsom.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "distsom.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "distsom.selector" . | nindent 14 }}
    {{- if eq .Values.engine "ray" }}
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .Values.ray.operatorNamespace }}
          podSelector:
            matchLabels:
              app.kubernetes.io/name: kuberay-operator
      ports:
        - port: 8265
    {{- end }}
{{- end }}
