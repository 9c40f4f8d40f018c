{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: old}}
---
{apiVersion: v1, kind: Service, metadata: {name: invalid}, spec: {}}
---
{apiVersion: v1, kind: Service, metadata: {name: fine, namespace: undefined}, spec: {type: NodePort, clusterIP: 172.20.0.9, ports: [{port: 80, nodePort: 80}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: privileged, namespace: guarded}, spec: {hostPID: true, containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: guarded, labels: {pod-security.kubernetes.io/enforce: baseline}}}
---
apiVersion: v1
kind: Pod
metadata: {name: gated}
spec:
  hostUsers: false
  hostNetwork: false
  priorityClassName: defined-elsewhere
  resources: {limits: {cpu: 1}}
  volumes: [{name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}]
  containers: [{name: a, image: a, imagePullPolice: Always, args: [], resources: {}}]
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: pruned}, spec: {size: 1, colour: red}}
---
{apiVersion: example.com/v1, kind: Gadget, metadata: {name: undefined}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  preserveUnknownFields: false
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: strict, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}}
---
{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 10}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: huge}
spec:
  selector: {matchLabels: {app: huge}}
  template: {metadata: {labels: {app: huge}}, spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 5}}}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: a, image: a, volumeMounts: [{name: data, mountPath: /data}]}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
---
{apiVersion: v1, kind: Secret, metadata: {name: serving}, type: kubernetes.io/tls, stringData: {tls.crt: a, tls.key: b}}
