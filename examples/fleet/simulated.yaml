# One simulated cluster with three workers. docs/fleets.md explains it.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  clusterNetwork:
    pods: {cidrBlocks: [192.168.0.0/16]}
    services: {cidrBlocks: [10.128.0.0/16]}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SimulatedCluster, name: demo}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: demo-control-plane}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SimulatedCluster
metadata:
  name: demo
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SimulatedMachineTemplate
metadata:
  name: demo
spec:
  template:
    spec:
      capacity: {cpu: "4", memory: 16Gi}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: demo-control-plane
spec:
  replicas: 1
  version: v1.32.3
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SimulatedMachineTemplate, name: demo}
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        extraArgs:
        - {name: feature-gates, value: PodLevelResources=false}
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
  replicas: 3
  selector:
    matchLabels: {pool: general}
  template:
    metadata:
      labels: {pool: general}
    spec: # With no version, the workers follow the control plane's.
      clusterName: demo
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: demo-workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SimulatedMachineTemplate, name: demo}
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
