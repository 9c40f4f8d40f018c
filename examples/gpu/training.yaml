# A Job whose pod gets an H100 with at least 80 GB, and gives it back when it is done.
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaimTemplate
metadata:
  name: big-h100
spec:
  spec:
    devices:
      requests:
        - name: gpu
          deviceClassName: gpu.sim.pinnace
          selectors:
            - cel:
                expression: >-
                  device.attributes["gpu.sim.pinnace"].model == "H100" &&
                  device.capacity["gpu.sim.pinnace"].memory.compareTo(quantity("80G")) >= 0
---
apiVersion: batch/v1
kind: Job
metadata:
  name: training
spec:
  template:
    metadata:
      annotations:
        sim.pinnace/run-time: 1m
    spec:
      restartPolicy: Never
      resourceClaims:
        - {name: gpu, resourceClaimTemplateName: big-h100}
      containers:
        - name: train
          image: example.com/train:1
          resources:
            claims: [{name: gpu}]
