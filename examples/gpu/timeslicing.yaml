# Two pods that name one claim, and so share one GPU. Only a real driver gives the parameters a meaning.
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaim
metadata:
  name: shared-gpu
spec:
  devices:
    requests:
      - name: gpu
        deviceClassName: gpu.sim.pinnace
        selectors:
          - cel: {expression: 'device.attributes["gpu.sim.pinnace"].model == "A100"'}
    config:
      - opaque:
          driver: gpu.sim.pinnace
          parameters:
            sharing: {strategy: TimeSlicing}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
spec:
  replicas: 2
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference}
    spec:
      resourceClaims:
        - {name: gpu, resourceClaimName: shared-gpu}
      containers:
        - name: serve
          image: example.com/serve:1
          resources:
            claims: [{name: gpu}]
