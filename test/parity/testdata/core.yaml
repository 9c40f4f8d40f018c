# Objects that use the fields of the core, events, coordination, storage, networking and discovery kinds.
apiVersion: v1
kind: Service
metadata: {name: core-inner, annotations: {service.kubernetes.io/topology-mode: Auto, service.kubernetes.io/topology-aware-hints: Auto}}
spec:
  type: ClusterIP
  clusterIP: 10.96.0.77
  clusterIPs: [10.96.0.77]
  ipFamilies: [IPv4]
  ipFamilyPolicy: PreferDualStack
  externalIPs: [192.0.2.10, "2001:db8::1"]
  externalTrafficPolicy: Local
  internalTrafficPolicy: Local
  trafficDistribution: PreferClose
  selector: {app: inner}
  ports: [{name: sctp, port: 9, protocol: SCTP, appProtocol: example.test/wire, targetPort: 90}]
---
apiVersion: v1
kind: Service
metadata: {name: core-nodeport}
spec:
  type: NodePort
  sessionAffinity: ClientIP
  ports:
  - {name: dns-tcp, port: 53, protocol: TCP, nodePort: 30053}
  - {name: dns-udp, port: 53, protocol: UDP, nodePort: 30053}
  - {name: web, port: 80, nodePort: 30080}
  - {name: any, port: 81}
---
apiVersion: v1
kind: Service
metadata: {name: core-balanced, annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: "192.0.2.0/24, 10.0.0.0/8"}}
spec:
  type: LoadBalancer
  allocateLoadBalancerNodePorts: false
  externalTrafficPolicy: Local
  healthCheckNodePort: 30099
  loadBalancerIP: 192.0.2.20
  ports: [{name: a, port: 443, nodePort: 30043}, {name: b, port: 444}]
status: {loadBalancer: {ingress: [{ip: 192.0.2.20}]}}
---
apiVersion: v1
kind: Service
metadata: {name: core-manual}
spec: {clusterIP: None, ipFamilies: [IPv6, IPv4], ipFamilyPolicy: RequireDualStack}
---
apiVersion: v1
kind: Service
metadata: {name: core-alias}
spec:
  type: ExternalName
  externalName: db.example.test.
  externalIPs: [192.0.2.11]
  selector: {app: db}
  ports: [{port: 5432, nodePort: 30054}]
---
apiVersion: v1
kind: Endpoints
metadata: {name: core-endpoints}
subsets:
- addresses: [{ip: 192.0.2.9, targetRef: {kind: Pod, name: b, namespace: parity}}, {ip: "2001:db8::2"}]
  ports: [{name: z, port: 81, appProtocol: kubernetes.io/h2c}, {name: a, port: 80, protocol: UDP}]
- notReadyAddresses: [{ip: 192.0.2.1, hostname: one, nodeName: node.example.test}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: core-settings, finalizers: [example.test/keep], labels: {tier: web}}
immutable: false
data: {a.properties: text}
---
apiVersion: v1
kind: Secret
metadata: {name: core-plain}
immutable: true
stringData: {word: secret}
data: {word: b2xk, more: YQ==}
---
apiVersion: v1
kind: Secret
metadata: {name: core-registry}
createOnly: true
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: '{"auths":{}}'}
---
apiVersion: v1
kind: Secret
metadata: {name: core-old-registry}
type: kubernetes.io/dockercfg
data: {.dockercfg: e30=}
---
apiVersion: v1
kind: Secret
metadata: {name: core-ssh}
type: kubernetes.io/ssh-auth
data: {ssh-privatekey: a2V5}
---
apiVersion: v1
kind: Secret
metadata: {name: core-token, annotations: {kubernetes.io/service-account.name: default}}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: core-robot, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}
secrets: [{name: core-token, namespace: elsewhere, kind: Secret}]
---
apiVersion: v1
kind: Namespace
metadata: {name: core-team, labels: {kubernetes.io/metadata.name: wrong}}
spec: {finalizers: [example.test/audit, orphan]}
status: {phase: Terminating}
---
apiVersion: v1
kind: Node
metadata: {name: core-node, labels: {node-role.kubernetes.io/edge: ""}, annotations: {
  scheduler.alpha.kubernetes.io/taints: '[{"key":"a","effect":"NoSchedule"}]',
  scheduler.alpha.kubernetes.io/preferAvoidPods: '{"preferAvoidPods":[{"podSignature":{"podController":{"controller":true}}}]}'}}
spec:
  podCIDRs: [10.251.0.0/24, "2001:db8:1::/64"]
  providerID: example://one
  externalID: one
  configSource: {configMap: {name: a, namespace: b, kubeletConfigKey: c}}
  taints: [{key: example.test/a, effect: NoExecute, timeAdded: "2025-01-01T00:00:00Z"}, {key: example.test/a, effect: PreferNoSchedule}]
status:
  capacity: {cpu: 1500100u, example.test/card: 2, hugepages-2Mi: 4Mi}
  allocatable: {pods: 10}
  addresses: [{type: InternalIP, address: 192.0.2.3}]
  conditions: [{type: Ready, status: "True"}]
  features: {supplementalGroupsPolicy: true}
  runtimeHandlers: [{name: runc, features: {recursiveReadOnlyMounts: true}}]
---
apiVersion: v1
kind: Event
metadata: {name: core-old-style}
involvedObject: {kind: Pod, namespace: parity, name: web, fieldPath: "spec.containers{web}"}
reason: Pulled
message: done
type: Normal
count: 3
source: {component: kubelet, host: one}
firstTimestamp: "2025-01-01T00:00:00Z"
lastTimestamp: "2025-01-02T00:00:00Z"
---
apiVersion: v1
kind: Event
metadata: {name: core-new-style}
involvedObject: {kind: Pod, namespace: elsewhere, name: web}
eventTime: "2025-01-01T00:00:00.000001Z"
reportingComponent: example.test/agent
reportingInstance: one
action: Pull
reason: Pulled
message: done
series: {count: 1}
---
apiVersion: events.k8s.io/v1
kind: Event
metadata: {name: core-series}
regarding: {kind: Pod, namespace: parity, name: web}
related: {kind: Node, name: one}
eventTime: "2025-01-01T00:00:00.000001Z"
series: {count: 2, lastObservedTime: "2025-01-02T00:00:00.000000Z"}
reportingController: agent
reportingInstance: one
action: Pull
reason: Failed
note: again
type: Warning
deprecatedCount: 0
deprecatedSource: {component: ""}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-csi, annotations: {volume.beta.kubernetes.io/storage-class: old}}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce, ReadOnlyMany]
  persistentVolumeReclaimPolicy: Delete
  volumeMode: Block
  volumeAttributesClassName: gold
  mountOptions: [noatime]
  claimRef: {namespace: parity, name: core-claim}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: failure-domain.beta.kubernetes.io/zone, operator: Gt, values: ["1"]}]
        matchFields: [{key: metadata.name, operator: In, values: [one]}]
  csi:
    driver: CSI.example.test
    volumeHandle: one
    volumeAttributes: {tier: fast}
    controllerPublishSecretRef: {name: key, namespace: vault}
    controllerExpandSecretRef: {name: key, namespace: vault}
    nodeStageSecretRef: {name: key, namespace: vault}
    nodePublishSecretRef: {name: key, namespace: vault}
    nodeExpandSecretRef: {name: key, namespace: vault}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-root}
spec: {capacity: {storage: 1}, accessModes: [ReadWriteMany], persistentVolumeReclaimPolicy: Recycle, hostPath: {path: /data, type: Directory}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-nfs, annotations: {volume.beta.kubernetes.io/mount-options: ro}}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  nfs: {server: files, path: /export}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-gcepersistentdisk}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  gcePersistentDisk: {pdName: disk, partition: 1}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-awselasticblockstore}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  awsElasticBlockStore: {volumeID: disk, partition: 1}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-glusterfs}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  glusterfs: {endpoints: e, path: p, endpointsNamespace: vault}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-flocker}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  flocker: {datasetName: one}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-rbd}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  rbd: {monitors: [m], image: i, pool: p, secretRef: {name: key, namespace: vault}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-quobyte}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  quobyte: {registry: "a:1,b:2", volume: v, tenant: t}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-cephfs}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  cephfs: {monitors: [m], path: /p, secretRef: {name: key, namespace: vault}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-iscsi}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  iscsi: {targetPortal: "192.0.2.1:3260", iqn: "iqn.2001-04.test.example:one", lun: 1, chapAuthSession: true,
    initiatorName: eui.0123456789ABCDEF, secretRef: {name: key, namespace: vault}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-cinder}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  cinder: {volumeID: v, secretRef: {name: key, namespace: vault}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-fc}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  fc: {targetWWNs: [w], lun: 2}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-flexvolume}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  flexVolume: {driver: d, options: {a: b}, secretRef: {name: key, namespace: vault}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-azurefile}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  azureFile: {secretName: s, shareName: h, secretNamespace: vault}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-vspherevolume}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  vsphereVolume: {volumePath: p}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-photonpersistentdisk}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  photonPersistentDisk: {pdID: p}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-portworxvolume}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  portworxVolume: {volumeID: v}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-azuredisk}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  azureDisk: {diskName: d, diskURI: /subscriptions/one, kind: Managed, cachingMode: None}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-scaleio}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  scaleIO: {gateway: g, system: s, volumeName: v, secretRef: {name: key, namespace: vault}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: core-storageos}
createOnly: true
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageos: {volumeName: v, volumeNamespace: space, secretRef: {name: key, namespace: vault}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: core-claim, annotations: {volume.beta.kubernetes.io/storage-class: old}}
spec:
  accessModes: [ReadWriteOnce, ReadWriteMany]
  volumeName: core-csi
  volumeAttributesClassName: gold
  resources: {requests: {storage: 100}, limits: {storage: 1500m}}
  selector: {matchExpressions: [{key: tier, operator: NotIn, values: [slow]}]}
  dataSourceRef: {apiGroup: example.test, kind: Backup, name: nightly}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: core-restored}
spec:
  accessModes: [ReadOnlyMany]
  resources: {requests: {storage: 1Gi}}
  dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: nightly}
  dataSourceRef: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: nightly, namespace: ""}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: core-counts}
createOnly: true
spec:
  hard: {count/widgets.example.test: 500, requests.ephemeral-storage: 1Pi, hugepages-2Mi: 1Ti, example.test/card: 4, cpu: 9000,
    limits.cpu: 8000, gold.storageclass.storage.k8s.io/requests.storage: 1Ti}
status: {used: {cpu: 1}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: core-scoped}
spec:
  hard: {pods: 1000}
  scopes: [BestEffort, Terminating, PriorityClass]
  scopeSelector: {matchExpressions: [{scopeName: CrossNamespacePodAffinity, operator: Exists}, {scopeName: PriorityClass, operator: NotIn, values: [low]}]}
---
apiVersion: v1
kind: LimitRange
metadata: {name: core-limits}
createOnly: true
spec:
  limits:
  - {type: Pod, min: {memory: 2}, max: {memory: 1000}, maxLimitRequestRatio: {memory: 4}}
  - {type: Container, min: {ephemeral-storage: 1}, max: {example.test/card: 2, hugepages-2Mi: 4}, defaultRequest: {hugepages-2Mi: 4}}
  - {type: example.test/Widget, min: {pods: 1}, defaultRequest: {pods: 2}, default: {pods: 3}, max: {pods: 4}}
  - {type: PersistentVolumeClaim, min: {storage: 1}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: core-site, annotations: {kubernetes.io/ingress.class: edge}}
spec:
  ingressClassName: edge
  tls: [{hosts: ["*.example.test"]}]
  rules:
  - host: www.example.test
    http:
      paths:
      - {path: /a, pathType: Exact, backend: {resource: {apiGroup: example.test, kind: Bucket, name: files}}}
      - {path: /b//, pathType: ImplementationSpecific, backend: {service: {name: web, port: {name: http, number: 0}}}}
  - host: bare.example.test
status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: core-edge, annotations: {ingressclass.kubernetes.io/is-default-class: "false"}}
spec: {controller: example.test/a/b, parameters: {kind: ConfigMap, name: edge, scope: Cluster}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: core-fence}
spec:
  podSelector: {matchExpressions: [{key: app, operator: Exists}]}
  ingress:
  - from: [{podSelector: {matchLabels: {a: b}}, namespaceSelector: {}}, {ipBlock: {cidr: "2001:db8::/32", except: ["2001:db8:1::/48"]}}]
    ports: [{protocol: SCTP}, {port: 80, endPort: 80}]
  egress: [{ports: [{port: dns, protocol: UDP}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: core-six, labels: {kubernetes.io/service-name: core-manual}, annotations: {note: one}}
addressType: IPv6
ports: [{name: a, appProtocol: http}, {port: 53, protocol: UDP}]
endpoints:
- addresses: ["2001:db8::1"]
  zone: a
  conditions: {serving: true, terminating: false}
  deprecatedTopology: {topology.kubernetes.io/region: north}
  targetRef: {kind: Pod, name: web}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: core-names}
addressType: FQDN
endpoints: [{addresses: [db.example.test]}]
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: core-lease, finalizers: [plain]}
spec: {acquireTime: "2025-01-01T00:00:00.000000Z", strategy: OldestEmulationVersion, preferredHolder: two}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: core-class, annotations: {storageclass.kubernetes.io/is-default-class: "false"}}
provisioner: Example.test/Disks
mountOptions: [ro]
allowedTopologies:
- matchLabelExpressions: [{key: beta.kubernetes.io/os, values: [a, b]}, {key: rack, values: [one]}]
- matchLabelExpressions: [{key: rack, values: [one]}]
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: core.example.test}
spec:
  storageCapacity: true
  requiresRepublish: true
  seLinuxMount: true
  volumeLifecycleModes: [Persistent, Ephemeral]
  tokenRequests: [{audience: ""}, {audience: other, expirationSeconds: 600}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: core-node}
spec: {drivers: [{name: other, nodeID: one, topologyKeys: [example.test/zone, rack]}, {name: B.example.test, nodeID: two}]}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: core-capacity}
storageClassName: core-class
capacity: 10
maximumVolumeSize: 5
nodeTopology: {matchLabels: {beta.kubernetes.io/arch: arm64}, matchExpressions: [{key: beta.kubernetes.io/os, operator: In, values: [linux]}]}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: core-inline}
spec:
  attacher: core.example.test
  nodeName: core-node
  source:
    inlineVolumeSpec:
      accessModes: [ReadWriteOnce]
      persistentVolumeReclaimPolicy: Retain
      volumeMode: Filesystem
      storageClassName: ""
      csi: {driver: core.example.test, volumeHandle: one}
status: {attached: true}
