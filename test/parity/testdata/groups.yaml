# Objects that use every field of the kinds outside the core, workload, storage and network groups.
# Certificate signing requests are left out, because they record who asks.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: every-metric, finalizers: [example.test/hold]}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: queue}
  minReplicas: 1
  maxReplicas: 20
  metrics:
  - type: Object
    object:
      describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: front}
      metric: {name: hits, selector: {matchLabels: {verb: GET}}}
      target: {type: Value, value: 2k}
  - {type: External, external: {metric: {name: backlog}, target: {type: AverageValue, averageValue: 30}}}
  - {type: ContainerResource, containerResource: {name: memory, container: app, target: {type: Utilization, averageUtilization: 60}}}
  - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}
  behavior:
    scaleUp: {stabilizationWindowSeconds: 30, selectPolicy: Disabled, policies: [{type: Pods, value: 2, periodSeconds: 1800}]}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: annotated
  annotations:
    autoscaling.alpha.kubernetes.io/metrics: '[{"type":"Pods","pods":{"metricName":"hits","targetAverageValue":"1500m"}},{"type":"Object","object":{"target":{"kind":"Service","name":"web"},"metricName":"hits","targetValue":"3"}}]'
    autoscaling.alpha.kubernetes.io/behavior: '{"ScaleUp":{"StabilizationWindowSeconds":5,"SelectPolicy":"Min","Policies":[{"Type":"Pods","Value":1,"PeriodSeconds":9}]},"ScaleDown":{"StabilizationWindowSeconds":null,"SelectPolicy":"Max","Policies":[{"Type":"Percent","Value":100,"PeriodSeconds":15}]}}'
spec: {scaleTargetRef: {kind: ReplicaSet, name: web}, maxReplicas: 4}
status: {currentReplicas: 2, desiredReplicas: 3}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: one-down, finalizers: [example.test/hold]}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: IfHealthyBudget
  selector: {matchExpressions: [{key: tier, operator: In, values: [db]}]}
status: {disruptionsAllowed: 1, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gathered, finalizers: [example.test/hold]}
aggregationRule:
  clusterRoleSelectors: [{matchLabels: {gather: "yes"}}, {matchExpressions: [{key: team, operator: NotIn, values: [b]}, {key: absent, operator: Exists}]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: scaler}
rules: [{apiGroups: [apps], resources: [deployments/scale], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: people}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: User, name: ada@example.test, namespace: ignored}, {kind: ServiceAccount, apiGroup: "", name: robot, namespace: elsewhere}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: highest, generation: 7, finalizers: [example.test/hold]}
value: 1000000000
globalDefault: false
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: micro-vm, finalizers: [example.test/hold]}
handler: kata
overhead: {podFixed: {memory: 120Mi, cpu: 0.0001, hugepages-2Mi: 4Mi, example.test/slot: 1}}
scheduling:
  nodeSelector: {beta.kubernetes.io/os: linux}
  tolerations: [{key: vm, operator: Equal, value: kata, effect: NoExecute, tolerationSeconds: 60}]
---
apiVersion: resource.k8s.io/v1alpha3
kind: DeviceClass
metadata: {name: fast-nic, finalizers: [example.test/hold]}
spec:
  selectors:
  - cel: {expression: 'cel.bind(nic, device.attributes["nic.example.test"], nic.firmware.isGreaterThan(semver("2.0.0")))'}
  - cel: {expression: 'device.capacity["nic.example.test"].speed.compareTo(quantity("10G")) >= 0'}
  config: [{opaque: {driver: NIC.example.test, parameters: {mtu: 9000}}}]
---
apiVersion: resource.k8s.io/v1alpha3
kind: ResourceClaim
metadata: {name: nics}
spec:
  devices:
    requests: [{name: uplink, deviceClassName: fast-nic, adminAccess: true}]
    constraints: [{matchAttribute: nic.example.test/switch}]
status: {reservedFor: [{resource: pods, name: router, uid: "1"}]}
---
apiVersion: resource.k8s.io/v1alpha3
kind: ResourceClaimTemplate
metadata: {name: nic}
spec:
  metadata: {annotations: {note: each}, name: ""}
  spec: {devices: {requests: [{name: all, deviceClassName: fast-nic, allocationMode: All, count: 0}], config: [{opaque: {driver: nic.example.test, parameters: {}}}]}}
---
apiVersion: resource.k8s.io/v1alpha3
kind: ResourceSlice
metadata: {name: rack}
spec:
  driver: nic.example.test
  pool: {name: rack/7, generation: 0, resourceSliceCount: 2}
  allNodes: false
  nodeSelector:
    nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: Gt, values: ["6"]}], matchFields: [{key: metadata.name, operator: NotIn, values: [spare]}]}]
  devices: [{name: nic-0, basic: {attributes: {nic.example.test/rdma: {bool: true}, firmware: {version: 2.1.0-rc.1+b5}}, capacity: {speed: 25G}}}]
---
apiVersion: resource.k8s.io/v1beta1
kind: ResourceSlice
metadata: {name: licences}
spec: {driver: seat.example.test, allNodes: true, nodeName: "", pool: {name: seats, resourceSliceCount: 1}, devices: [{name: seat, basic: {}}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: every-field, finalizers: [example.test/hold]}
spec:
  paramKind: {apiVersion: absent.example.test/v1, kind: Limit}
  matchConstraints:
    namespaceSelector: {matchExpressions: [{key: env, operator: In, values: [prod]}]}
    objectSelector: {matchLabels: {checked: "yes"}}
    resourceRules: [{apiGroups: [absent.example.test], apiVersions: [v1, v2], operations: [UPDATE, DELETE], resources: [things/*, "*/scale", gadgets], resourceNames: [one]}]
    excludeResourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"], scope: Cluster}]
  matchConditions: [{name: example.test/wanted, expression: "params != null && authorizer.path('/healthz').check('get').allowed()"}]
  variables: [{name: limit, expression: params.limit}, {name: fits, expression: "object.size <= variables.limit"}]
  validations: [{expression: variables.fits, reason: RequestEntityTooLarge}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: audit-only}
spec:
  failurePolicy: Ignore
  matchConstraints: {resourceRules: [{apiGroups: [absent.example.test], apiVersions: [v1], operations: [CONNECT], resources: ["*"]}]}
  auditAnnotations: [{key: who, valueExpression: request.userInfo.username}]
status: {observedGeneration: 3}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: by-label, finalizers: [example.test/hold]}
spec:
  policyName: absent
  validationActions: [Warn]
  paramRef: {name: "", selector: {matchLabels: {limits: strict}}, parameterNotFoundAction: Deny}
  matchResources:
    matchPolicy: Equivalent
    objectSelector: {matchLabels: {app: web}}
    resourceRules: [{apiGroups: [absent.example.test], apiVersions: [v1], operations: [CREATE], resources: [things]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: by-url, finalizers: [example.test/hold]}
webhooks:
- name: first.example.test
  admissionReviewVersions: [v1beta1, v2]
  sideEffects: None
  matchPolicy: Exact
  clientConfig: {url: "https://127.0.0.1:1/mutate", caBundle: Y2E=}
  namespaceSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}
  objectSelector: {matchLabels: {mutate: "yes"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: by-service}
webhooks:
- name: second.example.test
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  matchPolicy: Equivalent
  timeoutSeconds: 30
  clientConfig: {service: {namespace: parity, name: absent, path: /a/b/}}
  namespaceSelector: {matchLabels: {absent: "yes"}}
  rules: [{apiGroups: [absent.example.test, other.example.test], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [things, gadgets], scope: "*"}]
  matchConditions: [{name: one, expression: "request.dryRun"}, {name: two, expression: "oldObject == null"}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: impatient, finalizers: [example.test/hold]}
spec: {type: Limited, limited: {borrowingLimitPercent: 150, limitResponse: {type: Reject}}}
status: {conditions: [{type: Seen, status: "True"}]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: patient}
spec: {type: Limited, limited: {nominalConcurrencyShares: 0, lendablePercent: 100, limitResponse: {type: Queue, queuing: {queues: 1024, handSize: 6}}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: guests, finalizers: [example.test/hold]}
spec:
  priorityLevelConfiguration: {name: impatient}
  distinguisherMethod: {type: ByNamespace}
  rules:
  - subjects: [{kind: User, user: {name: guest}}, {kind: Group, group: {name: guests}}, {kind: ServiceAccount, serviceAccount: {namespace: guests, name: "*"}}]
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], clusterScope: true}, {verbs: [get, watch], apiGroups: [apps], resources: [deployments], namespaces: [a, b]}]
  - subjects: [{kind: Group, group: {name: probes}}]
    nonResourceRules: [{verbs: [proxy, get], nonResourceURLs: [/, /livez]}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v2beta1.local.example.test, finalizers: [example.test/hold]}
spec: {group: local.example.test, version: v2beta1, groupPriorityMinimum: 20000, versionPriority: 1000, insecureSkipTLSVerify: false}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
createOnly: true
metadata: {name: v1.remote.example.test}
spec: {group: remote.example.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1, caBundle: Y2E=, insecureSkipTLSVerify: false, service: {namespace: parity, name: absent}}
