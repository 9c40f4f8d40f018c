# Objects with the kinds and fields that are not in the default version. Each version is asked about those that it takes.
apiVersion: networking.k8s.io/v1
kind: ServiceCIDR
metadata: {name: more}
spec: {cidrs: [10.97.0.0/24, "fd00:97::/112"]}
---
apiVersion: networking.k8s.io/v1
kind: IPAddress
metadata: {name: 10.97.0.7}
spec: {parentRef: {group: example.test, resource: gateways, namespace: parity, name: edge}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: fast}
driverName: disk.example.test
parameters: {iops: "3000"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: classed}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeAttributesClassName: fast}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: classed}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: disk.example.test, volumeHandle: a}
  volumeAttributesClassName: fast
---
apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
kind: PriorityLevelConfiguration
metadata: {name: beta}
spec: {type: Limited, limited: {nominalConcurrencyShares: 5, limitResponse: {type: Queue, queuing: {queues: 16}}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
kind: FlowSchema
metadata: {name: beta}
spec:
  priorityLevelConfiguration: {name: beta}
  matchingPrecedence: 500
  rules: [{subjects: [{kind: Group, group: {name: ops}}], nonResourceRules: [{verbs: [get], nonResourceURLs: [/x]}]}]
---
apiVersion: resource.k8s.io/v1alpha3
kind: PodSchedulingContext
metadata: {name: classic}
spec: {selectedNode: a, potentialNodes: [a, b]}
---
apiVersion: resource.k8s.io/v1alpha3
kind: ResourceClaim
metadata: {name: classic}
spec: {controller: gpu.example.test, devices: {requests: [{name: one, deviceClassName: gpu, adminAccess: true}]}}
---
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaim
metadata: {name: tolerant}
spec: {devices: {requests: [{name: one, deviceClassName: gpu, tolerations: [{key: hot, operator: Exists}]}]}}
---
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaim
metadata: {name: alternatives}
spec:
  devices:
    requests:
    - {name: any, firstAvailable: [{name: big, deviceClassName: gpu}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: v1}
spec:
  devices:
    requests:
    - name: one
      exactly:
        deviceClassName: gpu
        allocationMode: ExactCount
        count: 2
        adminAccess: false
        selectors: [{cel: {expression: 'device.driver == "gpu.example.test"'}}]
    - name: any
      firstAvailable:
      - {name: big, deviceClassName: gpu, allocationMode: All}
      - {name: small, deviceClassName: gpu, count: 2, selectors: [{cel: {expression: "true"}}]}
    constraints: [{requests: [one, any/big], matchAttribute: example.test/numa}]
    config: [{requests: [any], opaque: {driver: gpu.example.test, parameters: {a: b}}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: v1}
spec:
  metadata: {labels: {a: b}}
  spec: {devices: {requests: [{name: one, exactly: {deviceClassName: gpu}}]}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: v1}
spec:
  extendedResourceName: example.test/gpu
  selectors: [{cel: {expression: 'semver("1.2.3").major() == 1'}}]
  config: [{opaque: {driver: gpu.example.test, parameters: {a: b}}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: v1}
spec:
  driver: gpu.example.test
  nodeName: a
  pool: {name: a, generation: 1, resourceSliceCount: 1}
  devices:
  - name: gpu-0
    attributes: {numa: {int: 1}, example.test/model: {string: big}, firmware: {version: 1.2.3}}
    capacity: {memory: {value: 8Gi}}
    taints: [{key: hot, effect: NoSchedule}]
---
apiVersion: resource.k8s.io/v1beta2
kind: ResourceClaim
metadata: {name: v1beta2}
spec:
  devices:
    requests:
    - name: one
      exactly:
        deviceClassName: gpu
        allocationMode: ExactCount
        count: 2
        adminAccess: false
        selectors: [{cel: {expression: 'device.driver == "gpu.example.test"'}}]
    - name: any
      firstAvailable:
      - {name: big, deviceClassName: gpu, allocationMode: All}
      - {name: small, deviceClassName: gpu, count: 2, selectors: [{cel: {expression: "true"}}]}
    constraints: [{requests: [one, any/big], matchAttribute: example.test/numa}]
    config: [{requests: [any], opaque: {driver: gpu.example.test, parameters: {a: b}}}]
---
apiVersion: resource.k8s.io/v1beta2
kind: ResourceClaimTemplate
metadata: {name: v1beta2}
spec:
  metadata: {labels: {a: b}}
  spec: {devices: {requests: [{name: one, exactly: {deviceClassName: gpu}}]}}
---
apiVersion: resource.k8s.io/v1beta2
kind: DeviceClass
metadata: {name: v1beta2}
spec:
  extendedResourceName: example.test/gpu
  selectors: [{cel: {expression: 'semver("1.2.3").major() == 1'}}]
  config: [{opaque: {driver: gpu.example.test, parameters: {a: b}}}]
---
apiVersion: resource.k8s.io/v1beta2
kind: ResourceSlice
metadata: {name: v1beta2}
spec:
  driver: gpu.example.test
  nodeName: a
  pool: {name: a, generation: 1, resourceSliceCount: 1}
  devices:
  - name: gpu-0
    attributes: {numa: {int: 1}, example.test/model: {string: big}, firmware: {version: 1.2.3}}
    capacity: {memory: {value: 8Gi}}
    taints: [{key: hot, effect: NoSchedule}]
---
apiVersion: resource.k8s.io/v1beta2
kind: ResourceSlice
metadata: {name: everywhere}
spec: {driver: gpu.example.test, allNodes: true, pool: {name: b, resourceSliceCount: 1}}
---
apiVersion: resource.k8s.io/v1beta2
kind: ResourceClaim
metadata: {name: allocated, annotations: {parity.test/subresource: status}}
spec: {devices: {requests: [{name: one, exactly: {deviceClassName: gpu}}]}}
status:
  allocation: {devices: {results: [{request: one, driver: gpu.example.test, pool: a, device: gpu-0}]}}
  devices:
  - {driver: gpu.example.test, pool: a, device: gpu-0, data: {a: b}, networkData: {interfaceName: eth1, ips: [10.0.0.1/24]}}
---
apiVersion: v1
kind: Pod
metadata: {name: isolated, labels: {app: a}}
spec:
  hostUsers: false
  hostnameOverride: another
  dnsConfig: {searches: [_tcp.example.test, "."]}
  securityContext: {supplementalGroupsPolicy: Strict, seLinuxChangePolicy: Recursive}
  topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {tier: web}}, matchLabelKeys: [app]}
  volumes: [{name: disk, persistentVolumeClaim: {claimName: classed}}]
  containers:
  - name: app
    image: app:1
    env: [{name: "1 odd name", value: a}]
    securityContext: {procMount: Unmasked}
    lifecycle: {preStop: {sleep: {seconds: 5}}, stopSignal: SIGUSR1}
    volumeMounts: [{name: disk, mountPath: /disk}]
---
apiVersion: v1
kind: Pod
metadata: {name: shared-budget}
spec:
  resources: {limits: {cpu: "2", memory: 1Gi, hugepages-2Mi: 4Mi}, requests: {cpu: "1"}}
  containers:
  - {name: app, image: "app:1", resources: {limits: {cpu: "1", hugepages-2Mi: 2Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: resized, annotations: {parity.test/subresource: resize}}
spec:
  automountServiceAccountToken: false
  initContainers:
  - {name: setup, image: "app:1", resources: {requests: {cpu: 100m}}}
  - name: proxy
    image: app:1
    restartPolicy: Always
    resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]
    resources: {requests: {cpu: 1, memory: 1000}, limits: {memory: 90000}}
  containers:
  - name: app
    image: app:1
    resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]
    resources: {requests: {cpu: 1, memory: 1000, ephemeral-storage: 1000}, limits: {cpu: 80000, memory: 90000}}
---
apiVersion: v1
kind: Pod
metadata: {name: resized-directly}
spec:
  automountServiceAccountToken: false
  initContainers:
  - {name: setup, image: "app:1", resources: {requests: {cpu: 100m}}}
  - name: proxy
    image: app:1
    restartPolicy: Always
    resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]
    resources: {requests: {cpu: 1, memory: 1000}, limits: {memory: 90000}}
  containers:
  - name: app
    image: app:1
    resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]
    resources: {requests: {cpu: 1, memory: 1000, ephemeral-storage: 1000}, limits: {cpu: 80000, memory: 90000}}
---
apiVersion: v1
kind: Pod
metadata: {name: observed, annotations: {parity.test/subresource: status}}
spec: {automountServiceAccountToken: false, containers: [{name: app, image: "app:1"}]}
status:
  phase: Running
  qosClass: BestEffort
  observedGeneration: 1
  podIPs: [{ip: 10.244.0.5}]
  conditions: [{type: PodResizePending, status: "True", reason: Deferred, observedGeneration: 1}]
---
apiVersion: v1
kind: Service
metadata: {name: near}
spec: {trafficDistribution: PreferSameNode, ports: [{port: 80}], externalIPs: [192.0.2.010]}
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None, sessionAffinity: ClientIP, externalIPs: [192.0.2.1], trafficDistribution: PreferClose}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: near}
addressType: IPv4
endpoints: [{addresses: [10.244.0.5], hints: {forZones: [{name: a}], forNodes: [{name: a}]}}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: by-class}
spec:
  hard: {requests.storage: 1Ti}
  scopeSelector: {matchExpressions: [{scopeName: VolumeAttributesClass, operator: In, values: [other-class]}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: two-variables}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: "[1].all(i, v, i < v)"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: format}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: "format.dns1123Label().validate('a') == optional.none()"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: semver}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: "isSemver('1.0.0')"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: lists}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: "[2, 1].sort() == [1, 2]"}]
