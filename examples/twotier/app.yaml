# A front end behind a load balancer, which finds its back end by DNS. docs/services.md says how to run it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: backend}
spec:
  replicas: 2
  selector:
    matchLabels: {app: backend}
  template:
    metadata:
      labels: {app: backend}
    spec:
      containers:
        - name: web
          image: demo/web:1
          env:
            - {name: GREETING, value: Hello}
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
            timeoutSeconds: 10
          lifecycle:
            # A deleted pod goes on serving until its Service has stopped sending to it.
            preStop:
              sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: backend}
spec:
  selector: {app: backend}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: frontend}
spec:
  selector:
    matchLabels: {app: frontend}
  template:
    metadata:
      labels: {app: frontend}
    spec:
      containers:
        - name: frontend
          image: demo/frontend:1
          env:
            - {name: BACKEND, value: "http://backend/"}
          readinessProbe:
            tcpSocket: {port: 8080}
          lifecycle:
            preStop:
              sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: frontend}
spec:
  type: LoadBalancer
  selector: {app: frontend}
  ports:
    - {port: 8000, targetPort: 8080}
