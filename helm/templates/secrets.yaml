{{- if not .Values.github.existingSecret }}
{{- $missing := "Set github.existingSecret, or both github.privateKey and github.webhookSecret." }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "kernelwatch.metadata" (list . "github") | nindent 2 }}
data:
  private-key: {{ required $missing .Values.github.privateKey | b64enc | quote }}
  webhook-secret: {{ required $missing .Values.github.webhookSecret | b64enc | quote }}
{{- end }}

{{- if not (or .Values.redis.externalSecret .Values.redis.existingSecret) }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "kernelwatch.name" (list . "redis"))).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "kernelwatch.metadata" (list . "redis") | nindent 2 }}
data:
  {{- range list "password" "runner-password" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
