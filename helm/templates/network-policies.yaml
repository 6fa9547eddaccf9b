{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
# Nothing goes in or out, but for Redis and DNS, and what the policies below add.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "kernelwatch.metadata" (list . "clients") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "kernelwatch.release" . | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: [redis]}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if .Values.redis.externalSecret }}
    - {{ toJson $policy.externalRedis }}
    {{- else }}
    - ports: [{port: 6379}]
      to:
        - podSelector:
            matchLabels: {{- include "kernelwatch.selector" (list . "redis") | nindent 14 }}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "kernelwatch.metadata" (list . "web") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "kernelwatch.selector" (list . "web") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8000}]
      {{- with $policy.webFrom }}
      from: {{ toJson . }}
      {{- end }}
---
# GitHub, PyPI and Hugging Face; not the cluster's own network, nor a cloud's metadata service.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "kernelwatch.metadata" (list . "internet") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "kernelwatch.release" . | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: [redis, web]}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 443}]
      to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: {cidr: "2000::/3"}
    {{- range $policy.extraEgress }}
    - {{ toJson . }}
    {{- end }}
{{- if not .Values.redis.externalSecret }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "kernelwatch.metadata" (list . "redis") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "kernelwatch.selector" (list . "redis") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 6379}]
      from:
        - podSelector:
            matchLabels: {{- include "kernelwatch.release" . | nindent 14 }}
        {{- range $policy.redisFrom }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}
