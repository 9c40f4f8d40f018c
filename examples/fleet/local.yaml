# A cluster of three servers and two workers that run real containers. It needs root, runc and etcd.
# docs/fleets.md explains it.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  clusterNetwork:
    pods: {cidrBlocks: [10.129.0.0/16]}
    services: {cidrBlocks: [10.128.0.0/16]}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: LocalCluster, name: demo}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: demo-control-plane}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: LocalCluster
metadata:
  name: demo
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: LocalMachineTemplate
metadata:
  name: demo
spec:
  template:
    spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: demo-control-plane
spec:
  replicas: 3
  version: v1.31.4
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: LocalMachineTemplate, name: demo}
  kubeadmConfigSpec:
    clusterConfiguration:
      controllerManager:
        extraArgs:
        - {name: terminated-pod-gc-threshold, value: "1000"}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: demo-workers
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
          - {name: node-labels, value: pool=general}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: demo-workers
spec:
  clusterName: demo
  replicas: 2
  selector:
    matchLabels: {pool: general}
  template:
    metadata:
      labels: {pool: general}
    spec: # With no version, the workers follow the control plane's.
      clusterName: demo
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: demo-workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: LocalMachineTemplate, name: demo}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: demo-workers
spec:
  clusterName: demo
  selector:
    matchLabels: {pool: general}
  checks:
    unhealthyNodeConditions:
    - {type: Ready, status: "False", timeoutSeconds: 60}
    - {type: Ready, status: Unknown, timeoutSeconds: 60}
    unhealthyMachineConditions:
    - {type: InfrastructureReady, status: "False", timeoutSeconds: 5}
