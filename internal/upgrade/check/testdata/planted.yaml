# Hazards for a 1.31 cluster that is to go to 1.32. The annotation "want" lists each object's findings.
apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
kind: FlowSchema
metadata:
  name: batch
  annotations:
    want: removed-api:blocking removed-api:warning
    kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion": "flowcontrol.apiserver.k8s.io/v1beta3", "kind": "FlowSchema"}'
spec: {priorityLevelConfiguration: {name: workload-low}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cloner, annotations: {want: "gitrepo-volume:warning"}}
spec:
  replicas: 2
  selector: {matchLabels: {app: cloner}}
  template:
    metadata: {labels: {app: cloner}}
    spec:
      containers: [{name: app, image: app}]
      volumes: [{name: code, gitRepo: {repository: "https://example.com/code.git"}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cloner, annotations: {want: "budget-blocks-drain:blocking"}}
spec: {minAvailable: 2, selector: {matchLabels: {app: cloner}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, annotations: {want: "stateful-without-budget:warning"}}
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: strict, annotations: {kubernetes.io/enforce-mountable-secrets: "true", want: "enforce-mountable-secrets:warning"}}
---
apiVersion: v1
kind: Node
metadata: {name: old, annotations: {want: "node-skew:blocking"}}
status: {nodeInfo: {kubeletVersion: v1.28.9}}
---
apiVersion: v1
kind: Pod
metadata:
  name: kube-controller-manager-old
  namespace: kube-system
  annotations: {kubernetes.io/config.mirror: x, want: "cloud-provider:blocking feature-gate:blocking rsa-key-exchange:warning"}
spec:
  nodeName: old
  containers:
  - name: manager
    image: example.com/kube-controller-manager:v1.31.4
    command: [kube-controller-manager, --cloud-provider=aws, --feature-gates=CloudDualStackNodeIPs=true, --tls-cipher-suites=TLS_RSA_WITH_AES_128_GCM_SHA256]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kubelet-config, namespace: kube-system}
data:
  kubelet: |
    apiVersion: kubelet.config.k8s.io/v1beta1
    kind: KubeletConfiguration
    runOnce: true
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kubeadm-config, namespace: kube-system}
data:
  ClusterConfiguration: |
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: ClusterConfiguration
    scheduler: {extraArgs: [{name: feature-gates, value: MinDomainsInPodTopologySpread=true}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: old, annotations: {want: "webhook-review-version:warning"}}
webhooks:
- {name: old.example.com, admissionReviewVersions: [v1beta1], sideEffects: None, clientConfig: {service: {namespace: default, name: none}}}
---
# Pinnace has neither classic DRA nor coordination v1alpha1.
apiVersion: resource.k8s.io/v1alpha3
kind: PodSchedulingContext
metadata: {name: gpu, annotations: {only: kubernetes, want: "classic-dra:blocking"}}
spec: {}
---
apiVersion: resource.k8s.io/v1alpha3
kind: ResourceClaim
metadata: {name: gpu, annotations: {only: kubernetes, want: "classic-dra:blocking"}}
spec: {controller: gpu.example.com}
---
apiVersion: coordination.k8s.io/v1alpha1
kind: LeaseCandidate
metadata: {name: mine, annotations: {only: kubernetes, want: "removed-api:blocking"}}
spec: {leaseName: mine, binaryVersion: 1.31.0, emulationVersion: 1.31.0, preferredStrategies: [OldestEmulationVersion]}
