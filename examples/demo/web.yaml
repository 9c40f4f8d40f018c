apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: demo/web:1 # loaded with `pinnace image load`, so never pulled
          env:
            - {name: GREETING, value: Hello}
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 1
          resources:
            requests: {cpu: 10m}
            limits: {memory: 64Mi}
