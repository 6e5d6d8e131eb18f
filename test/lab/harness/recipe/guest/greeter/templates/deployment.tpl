apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 1
  selector:
    matchLabels: { app: {{ .Release.Name }} }
  template:
    metadata:
      labels: { app: {{ .Release.Name }} }
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: greeter
          image: registry.k8s.io/lab/busybox:stable
          command: [sleep, '86400']
          env:
            - { name: CHART, value: {{ .Chart.Version | quote }} }
            - { name: PASSWORD, value: {{ .Values.auth.password | quote }} }
