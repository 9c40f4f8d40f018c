# Requests about the smaller API groups that single changes to valid objects do not reach, sent in order.
# groups.json holds what Kubernetes 1.32.3 answered.

# Priority classes

- name: a system name is reserved
  send: POST /apis/scheduling.k8s.io/v1/priorityclasses
  body: {metadata: {name: system-mine}, value: 1}
  pick: [details, causes]
- name: a system class has a fixed value
  send: POST /apis/scheduling.k8s.io/v1/priorityclasses
  body: {metadata: {name: system-node-critical}, value: 1}
  pick: [details, causes]
- name: a user priority has a ceiling
  send: POST /apis/scheduling.k8s.io/v1/priorityclasses
  body: {metadata: {name: high}, value: 1000000001}
  pick: [details, causes]
- name: a system class cannot be deleted
  send: DELETE /apis/scheduling.k8s.io/v1/priorityclasses/system-node-critical

# RBAC

- name: a put creates a binding
  send: PUT /apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings/All:Of_us
  body: {metadata: {name: "All:Of_us"}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: a}, {kind: User, name: b}, {kind: ServiceAccount, name: c}]}
  pick: [subjects]
- name: a wide binding row joins its users
  send: TABLE /apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings/All:Of_us
  pick: [rows, "0", cells, "3"]
- name: a role has no URLs
  send: POST /apis/rbac.authorization.k8s.io/v1/namespaces/default/roles
  body: {metadata: {name: r}, rules: [{verbs: [get], resources: [pods], nonResourceURLs: [/x]}]}
  pick: [details, causes, "1", field]

# Disruption budgets

- name: a budget has one bound
  send: POST /apis/policy/v1/namespaces/default/poddisruptionbudgets
  body: {metadata: {name: b}, spec: {minAvailable: 1, maxUnavailable: 1}}
  pick: [details, causes, "0", field]
- name: a budget takes any name
  send: POST /apis/policy/v1/namespaces/default/poddisruptionbudgets
  body: {metadata: {name: Any_Name}, spec: {maxUnavailable: 100%}}
  pick: [spec]
- name: a budget row
  send: TABLE /apis/policy/v1/namespaces/default/poddisruptionbudgets/Any_Name
  pick: [rows, "0", cells, "1"]
- name: a budget counts no pods below zero
  send: PATCH /apis/policy/v1/namespaces/default/poddisruptionbudgets/Any_Name/status?dryRun=All
  body: {status: {expectedPods: -1}}
  pick: [details, causes]

# Runtime classes

- name: an old node label gets a warning
  send: POST /apis/node.k8s.io/v1/runtimeclasses
  body: {metadata: {name: old}, handler: h, scheduling: {nodeSelector: {node-role.kubernetes.io/master: ""}}}
  pick: [handler]

# Autoscalers

- name: create an autoscaler
  send: POST /apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers
  body:
    metadata: {name: web, annotations: {autoscaling.alpha.kubernetes.io/conditions: "[]"}}
    spec:
      scaleTargetRef: {kind: Deployment, name: web}
      maxReplicas: 3
      behavior: {}
      metrics:
      - {type: External, external: {metric: {name: backlog}, target: {type: AverageValue, averageValue: 30}}}
      - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
      - {type: Pods, pods: {metric: {name: hits}, target: {type: AverageValue, averageValue: 1500m}}}
- name: targets before any report
  send: TABLE /apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/web
  pick: [rows, "0", cells, "2"]
- name: report metrics
  send: PATCH /apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/web/status
  body:
    status:
      desiredReplicas: 2
      conditions: [{type: AbleToScale, status: "True"}]
      currentMetrics:
      - {type: External, external: {metric: {name: backlog}, current: {averageValue: 7}}}
      - {type: Resource, resource: {name: cpu, current: {averageUtilization: 12, averageValue: 5m}}}
  pick: [status]
- name: targets with a report
  send: TABLE /apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/web
  pick: [rows, "0", cells, "2"]
- name: v1 carries the rest in annotations
  send: GET /apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers/web
- name: an edit through v1 keeps the rest
  send: PATCH /apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers/web
  body: {spec: {maxReplicas: 5}, metadata: {annotations: {autoscaling.alpha.kubernetes.io/conditions: null}}}
  pick: [metadata, annotations]
- name: v2 after an edit through v1
  send: GET /apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/web
  pick: [spec]
- name: a metric has one source
  send: POST /apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers
  body: {metadata: {name: two}, spec: {scaleTargetRef: {kind: D, name: d}, maxReplicas: 1, metrics: [{type: Pods, pods: {}, resource: {}}]}}
  pick: [details, causes]
- name: v1 does not default policies
  send: POST /apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers
  body:
    metadata: {name: old, annotations: {autoscaling.alpha.kubernetes.io/behavior: '{"scaleDown":{}}'}}
    spec: {scaleTargetRef: {kind: D, name: d}, maxReplicas: 1}
  pick: [details, causes]
- name: scaling to zero is off
  send: PATCH /apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/web
  body: {spec: {minReplicas: 0}}
  pick: [details, causes]

# Certificate signing requests

- name: a request records who made it
  send: POST /apis/certificates.k8s.io/v1/certificatesigningrequests
  body: {metadata: {name: mine}, spec: {signerName: example.test/a, usages: [client auth], groups: [forged], expirationSeconds: 7200, request: &request LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlITU1IUUNBUUF3RWpFUU1BNEdBMVVFQXd3SFluVnBiR1JsY2pCWk1CTUdCeXFHU000OUFnRUdDQ3FHU000OQpBd0VIQTBJQUJHY2N2WTBPbUZoSTFzZ2VxYzJYY1dEZk1ZaUlBbjFVYWpNLzFKUEFFSmxmZmtmQXA2MysxT0ZqCkFEamZQZlM0KzFXTXQzV2hDcFV6VVF6cnRKbjd1U3VnQURBS0JnZ3Foa2pPUFFRREFnTklBREJGQWlBbWNuUzcKMit1aDRBa0dkNGJVSzFXSlFKTnpkMFhFaHVDZEMzYXVNc2dRcFFJaEFLZXFyT2x1NlA2V0swcFFvWUMvb2psYQovRGJEVkNlREI2bncxbTFwS3o5NAotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K}}
  pick: [spec, groups]
- name: the legacy signer is refused
  send: POST /apis/certificates.k8s.io/v1/certificatesigningrequests
  body: {metadata: {name: old}, spec: {signerName: kubernetes.io/legacy-unknown, usages: [client auth], groups: [forged], expirationSeconds: 7200, request: *request}}
  pick: [details, causes]
- name: every field of a request is checked
  send: POST /apis/certificates.k8s.io/v1/certificatesigningrequests
  body: {metadata: {name: bad}, spec: {signerName: local/A, usages: [any, other, any], expirationSeconds: 599, request: *request}}
  pick: [details, causes]
- name: a request must be PEM
  send: POST /apis/certificates.k8s.io/v1/certificatesigningrequests
  body: {metadata: {name: bad}, spec: {signerName: example.test/a, usages: [any], request: Y2E=}}
  pick: [details, causes, "0", field]
- name: a request cannot be edited
  send: PATCH /apis/certificates.k8s.io/v1/certificatesigningrequests/mine
  body: {spec: {signerName: example.test/b}}
  pick: [spec, signerName]
- name: select requests by signer
  send: TABLE /apis/certificates.k8s.io/v1/certificatesigningrequests?fieldSelector=spec.signerName=example.test/a
  pick: [rows, "0", cells, "4"]
- name: status cannot approve
  send: PATCH /apis/certificates.k8s.io/v1/certificatesigningrequests/mine/status
  body: {status: {conditions: [{type: Approved, status: "True"}]}}
  pick: [details, causes]
- name: approval and denial exclude each other
  send: PATCH /apis/certificates.k8s.io/v1/certificatesigningrequests/mine/approval
  body: {status: {conditions: [{type: Approved, status: "True"}, {type: Denied, status: "False"}]}}
  pick: [details, causes]
- name: approval cannot issue
  send: PATCH /apis/certificates.k8s.io/v1/certificatesigningrequests/mine/approval
  body: {status: {certificate: Y2E=, conditions: [{type: Approved, status: "True", reason: Fine, lastUpdateTime: "2020-01-01T00:00:00Z"}]}}
  pick: [status]
- name: approval is final
  send: PATCH /apis/certificates.k8s.io/v1/certificatesigningrequests/mine/approval
  body: {status: {conditions: []}}
  pick: [details, causes]
- name: status cannot reword an approval
  send: JSONPATCH /apis/certificates.k8s.io/v1/certificatesigningrequests/mine/status
  body: [{op: replace, path: /status/conditions/0/reason, value: Other}]
  pick: [status]
- name: a certificate must be one
  send: PATCH /apis/certificates.k8s.io/v1/certificatesigningrequests/mine/status
  body: {status: {certificate: *request}}
  pick: [details, causes]
- name: issue a certificate
  send: PATCH /apis/certificates.k8s.io/v1/certificatesigningrequests/mine/status
  body: {status: {certificate: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJiakNDQVJXZ0F3SUJBZ0lVYmdmb3U5WXhOeXVsVXhpc3NaOGRKU1NXSWNJd0NnWUlLb1pJemowRUF3SXcKRHpFTk1Bc0dBMVVFQXd3RWJHVmhaakFnRncweU5qRXlNalV3TlRVME16TmFHQTh5TVRJMk1USXdNVEExTlRRegpNMW93RHpFTk1Bc0dBMVVFQXd3RWJHVmhaakJaTUJNR0J5cUdTTTQ5QWdFR0NDcUdTTTQ5QXdFSEEwSUFCRlpxCmVmZS9lbHBvdzBEZzNzYUMrR3M2SWJ5aU41V3VlQ0hJS3VGbVVpT2NFZFpYa05hRnVsbENXK3V0V25TQ1dtZnYKVWFqRVdTdUw0WVZiaWVKRnc1MmpUVEJMTUIwR0ExVWREZ1FXQkJRV0Fra0pmMS8rMFdTMFJKN0s0RmhWQkdkNgpWVEFmQmdOVkhTTUVHREFXZ0JRV0Fra0pmMS8rMFdTMFJKN0s0RmhWQkdkNlZUQUpCZ05WSFJNRUFqQUFNQW9HCkNDcUdTTTQ5QkFNQ0EwY0FNRVFDSUFTcnl5V3lpWWExbEkybE1mb1l3UUZjL2wxelhLeEF5Ujl6bGh5ajZuNXEKQWlCaVFKbmFtZnVVK2dYQ1NIc2JjZm9oNkpjTmNUNXJ1L2F6c0xzZFhmQXpSdz09Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K}}
  pick: [kind]
- name: a certificate is final
  send: PATCH /apis/certificates.k8s.io/v1/certificatesigningrequests/mine/status
  body: {status: {certificate: null}}
  pick: [details, causes]
- name: an issued request
  send: TABLE /apis/certificates.k8s.io/v1/certificatesigningrequests/mine
  pick: [rows, "0", cells, "5"]

# Admission policies

- name: libraries of 1.31 compile
  send: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All
  body: {metadata: {name: p}, spec: {matchConstraints: &match {resourceRules: [{apiGroups: [absent.example.test], apiVersions: [v1], operations: [CREATE], resources: [things]}]}, validations: [{expression: "format.dns1123Label().validate('a').hasValue() && cidr('10.0.0.0/8').containsIP('10.0.0.1')"}]}}
  pick: [kind]
- name: libraries of 1.32 wait a release
  send: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All
  body: {metadata: {name: p}, spec: {matchConstraints: *match, validations: [{expression: "[1].all(i, v, v > i)"}]}}
  pick: [details, causes, "0", field]
- name: later libraries are unknown
  send: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All
  body: {metadata: {name: p}, spec: {matchConstraints: *match, validations: [{expression: "isSemver('1.0.0')"}]}}
  pick: [details, causes]
- name: params need a kind
  send: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All
  body: {metadata: {name: p}, spec: {matchConstraints: *match, validations: [{expression: "params != null"}]}}
  pick: [details, causes]
- name: a variable sees only earlier ones
  send: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All
  body: {metadata: {name: p}, spec: {matchConstraints: *match, variables: [{name: a, expression: variables.b}, {name: b, expression: "1"}, {name: in, expression: "1"}], validations: [{expression: "variables.b == 1"}]}}
  pick: [details, causes]
- name: a match condition sees no variables
  send: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All
  body: {metadata: {name: p}, spec: {matchConstraints: *match, variables: [{name: a, expression: "true"}], matchConditions: [{name: m, expression: variables.a}], validations: [{expression: "true"}]}}
  pick: [details, causes]
- name: a message sees no authorizer
  send: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All
  body: {metadata: {name: p}, spec: {matchConstraints: *match, validations: [{expression: "true", messageExpression: "authorizer.path('/').check('get').reason()"}]}}
  pick: [details, causes]
- name: a message is one line
  send: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All
  body: {metadata: {name: p}, spec: {matchConstraints: *match, validations: [{expression: "true ||\nfalse"}, {expression: "true", message: "a\nb"}, {expression: "true", message: " ", messageExpression: " "}]}}
  pick: [details, causes]
- name: reasons are few
  send: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All
  body: {metadata: {name: p}, spec: {matchConstraints: *match, validations: [{expression: "true", reason: Unauthorized}]}}
  pick: [details, causes]
- name: wildcards cover other resources
  send: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All
  body: {metadata: {name: p}, spec: {validations: [{expression: "true"}], matchConstraints: {resourceRules: [{apiGroups: [a], apiVersions: [v1], operations: [CREATE], resources: [b, "*", "a/*", a/b, "*/c", d/c]}]}}}
  pick: [details, causes]
- name: deny and warn exclude each other
  send: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings
  body: {metadata: {name: b}, spec: {policyName: p, validationActions: [Deny, Warn]}}
  pick: [details, causes, "0", field]
- name: create a policy binding
  send: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings
  body: {metadata: {name: b}, spec: {policyName: p, validationActions: [Deny], paramRef: {name: limits, parameterNotFoundAction: Deny}}}
  pick: [spec]
- name: a binding row
  send: TABLE /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/b
  pick: [rows, "0", cells, "2"]

# Flow control

- name: the catch-all schema is fixed
  send: POST /apis/flowcontrol.apiserver.k8s.io/v1/flowschemas?dryRun=All
  body: {metadata: {name: catch-all}, spec: {priorityLevelConfiguration: {name: other}}}
  pick: [details, causes, "0", field]
- name: the exempt level has shares
  send: POST /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations?dryRun=All
  body: {metadata: {name: exempt}, spec: {type: Exempt, exempt: {nominalConcurrencyShares: -1, lendablePercent: 101}}}
  pick: [details, causes]
- name: the catch-all level is fixed
  send: POST /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations?dryRun=All
  body: {metadata: {name: catch-all}, spec: {type: Limited, limited: {limitResponse: {type: Reject}}}}
  pick: [details, causes, "0", field]
- name: the mark of v1beta3 is refused
  send: POST /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations
  body: {metadata: {name: l, annotations: {flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares: ""}}, spec: {type: Limited, limited: {limitResponse: {type: Reject}}}}
  pick: [details, causes]
- name: v1beta3 is not served
  send: GET /apis/flowcontrol.apiserver.k8s.io/v1beta3/flowschemas
  pick: [code]

# Devices

- name: a selector has a cost limit
  send: POST /apis/resource.k8s.io/v1beta1/deviceclasses
  body: {metadata: {name: c}, spec: {selectors: [{cel: {expression: "device.attributes.all(a, device.attributes.all(b, device.attributes.all(c, device.attributes.all(d, a + b == c + d))))"}}]}}
  pick: [details, causes]
- name: a selector is a boolean
  send: POST /apis/resource.k8s.io/v1beta1/deviceclasses
  body: {metadata: {name: c}, spec: {selectors: [{cel: {expression: "device.driver"}}]}}
  pick: [details, causes, "0", field]
- name: a selector has no later functions
  send: POST /apis/resource.k8s.io/v1beta1/deviceclasses
  body: {metadata: {name: c}, spec: {selectors: [{cel: {expression: "[2, 1].sort()[0] == 1"}}]}}
  pick: [details, causes]
- name: a selector has no later overloads
  send: POST /apis/resource.k8s.io/v1beta1/deviceclasses
  body: {metadata: {name: c}, spec: {selectors: [{cel: {expression: "isSemver('v1', true)"}}]}}
  pick: [details, causes]
- name: a device has no later fields
  send: POST /apis/resource.k8s.io/v1beta1/deviceclasses
  body: {metadata: {name: c}, spec: {selectors: [{cel: {expression: device.allowMultipleAllocations}}, {cel: {expression: "dyn(true)"}}]}}
  pick: [details, causes]
- name: a class has few selectors
  send: POST /apis/resource.k8s.io/v1beta1/deviceclasses
  body: {metadata: {name: c}, spec: {selectors: [{}, &any {cel: {expression: "true"}}, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any, *any]}}
  pick: [details, causes]
- name: attributes have names and versions
  send: POST /apis/resource.k8s.io/v1beta1/resourceslices
  body: {metadata: {name: c}, spec: {driver: d, allNodes: true, pool: {name: p, resourceSliceCount: 1}, devices: [{name: d, basic: {attributes: {abababababababababababababababababababababababababababababababababababababababababababababababababab: {version: 1.0.0-01}}}}]}}
  pick: [details, causes]
- name: publish a slice as v1alpha3
  send: POST /apis/resource.k8s.io/v1alpha3/resourceslices
  body: {metadata: {name: s}, spec: {driver: d.test, nodeName: n1, pool: {name: p, resourceSliceCount: 1}, devices: [{name: d, basic: {capacity: {memory: 1Gi}}}]}}
  pick: [spec]
- name: select the slice as v1beta1
  send: GET /apis/resource.k8s.io/v1beta1/resourceslices?fieldSelector=spec.nodeName=n1,spec.driver=d.test
  pick: [items, "0"]
- name: select no slice as v1alpha3
  send: GET /apis/resource.k8s.io/v1alpha3/resourceslices?fieldSelector=spec.nodeName=n2
  pick: [items]
- name: pod scheduling contexts are gone
  send: GET /apis/resource.k8s.io/v1alpha3/podschedulingcontexts
  pick: [code]
- name: create a claim
  send: POST /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims
  body: {metadata: {name: c, finalizers: [example.test/hold]}, spec: {devices: {requests: [{name: a, deviceClassName: c, adminAccess: true}]}}}
  pick: [spec]
- name: a pending claim
  send: TABLE /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c
  pick: [rows, "0", cells, "1"]
- name: a reservation needs an allocation
  send: PATCH /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c/status
  body: {status: {reservedFor: [{resource: pods, name: p, uid: "1"}]}}
  pick: [details, causes]
- name: an allocation names requests
  send: PATCH /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c/status
  body: {status: {allocation: {devices: {results: [{request: b, driver: d.test, pool: p, device: d}]}}}}
  pick: [details, causes]
- name: allocate the claim
  send: PATCH /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c/status
  body: {status: {reservedFor: [{resource: pods, name: p, uid: "1"}], devices: [{driver: d.test, pool: p, device: d}], allocation: {devices: {results: [{request: a, driver: d.test, pool: p, device: d, adminAccess: true}]}}}}
  pick: [status]
- name: an allocation is immutable
  send: JSONPATCH /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c/status
  body: [{op: replace, path: /status/allocation/devices/results/0/device, value: e}]
  pick: [details, causes, "0", field]
- name: delete the claim
  send: DELETE /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c
  pick: [kind]
- name: a deleted claim
  send: TABLE /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c
  pick: [rows, "0", cells, "1"]
- name: a deleted claim takes no new users
  send: PATCH /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c/status
  body: {status: {reservedFor: [{resource: pods, name: q, uid: "2"}]}}
  pick: [details, causes]
