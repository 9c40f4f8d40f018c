# An object of each resource, in which NAME stands for a word that tells it from the others.
# status is a patch in which MARK takes each of two marks in turn, by default Patched and Replaced. It must last, unless
# reset says that its controller owns those fields.
v1/configmaps: {object: {data: {key: value}}}
v1/secrets: {object: {stringData: {key: value}}}
v1/serviceaccounts: {object: {automountServiceAccountToken: false}}
v1/endpoints: {object: {subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}}
v1/events: {object: {involvedObject: {namespace: default}, reason: Tested, message: hello, count: 1}}
v1/limitranges: {object: {spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1Ti}}]}}}
v1/namespaces:
  object: {}
  status: &condition '{conditions: [{type: Checked, status: "True", reason: MARK, message: m, lastTransitionTime: "2020-01-01T00:00:00Z"}]}'
v1/nodes: {object: {spec: {unschedulable: true}}, status: *condition}
v1/persistentvolumes:
  object: {spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], storageClassName: NAME, csi: {driver: d.example.com, volumeHandle: NAME}}}
  status: '{reason: MARK}'
v1/persistentvolumeclaims:
  object: {spec: {accessModes: [ReadWriteOnce], storageClassName: NAME, resources: {requests: {storage: 1Gi}}}}
  status: *condition
v1/pods:
  object: {spec: {containers: [{name: c, image: i, volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, csi: {driver: d.example.com}}]}}
  status: '{message: MARK, reason: Tested, conditions: [{type: Ready, status: "False"}]}'
  reset: true
v1/podtemplates:
  object:
    template: &template {metadata: {labels: {app: NAME}}, spec: {containers: [{name: c, image: i}]}}
v1/replicationcontrollers: {object: {spec: {template: *template}}, status: *condition}
v1/resourcequotas: {object: {spec: {hard: {count/things.example.com: 5}}}, status: '{hard: {count/things.example.com: MARK}}', marks: [7Gi], reset: true}
v1/services:
  object: {spec: {type: LoadBalancer, loadBalancerClass: example.com/own, ports: [{port: 80}]}}
  status: '{loadBalancer: {ingress: [{ip: MARK}]}}'
  marks: [192.0.2.1, 192.0.2.2]

admissionregistration.k8s.io/v1/mutatingwebhookconfigurations: &webhooks
  object:
    webhooks:
    - name: hook.example.com
      clientConfig: {service: {namespace: default, name: hook}}
      sideEffects: None
      admissionReviewVersions: [v1]
      matchConditions: [{name: named, expression: "object.metadata.name == 'a'"}]
admissionregistration.k8s.io/v1/validatingwebhookconfigurations: *webhooks
admissionregistration.k8s.io/v1/validatingadmissionpolicies:
  object:
    spec:
      matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}]}
      validations: [{expression: object.spec.replicas < 9}]
  status: *condition
admissionregistration.k8s.io/v1/validatingadmissionpolicybindings: {object: {spec: {policyName: absent, validationActions: [Deny]}}}
apiextensions.k8s.io/v1/customresourcedefinitions:
  name: NAME.NAME.example.com
  object:
    spec:
      group: NAME.example.com
      scope: Cluster
      names: {plural: NAME, kind: Thing}
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  status: *condition
apiregistration.k8s.io/v1/apiservices:
  name: v1.NAME.example.com
  object: {spec: {group: NAME.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: absent}}}
  status: *condition
apps/v1/controllerrevisions: {object: {revision: 1, data: {any: thing}}}
apps/v1/daemonsets: &workload {object: {spec: {selector: {matchLabels: {app: NAME}}, template: *template}}, status: *condition}
apps/v1/deployments: *workload
apps/v1/replicasets: *workload
apps/v1/statefulsets: *workload
batch/v1/jobs:
  object:
    spec: &job {template: {metadata: {annotations: {sim.pinnace/run-time: forever}}, spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}
  status: *condition
batch/v1/cronjobs:
  object: {spec: {schedule: "0 0 29 2 *", suspend: true, jobTemplate: {spec: *job}}}
  status: '{lastScheduleTime: "MARK"}'
  marks: ["2020-01-01T00:00:00Z", "2020-01-02T00:00:00Z"]
certificates.k8s.io/v1/certificatesigningrequests:
  object: {spec: {request: REQUEST, signerName: example.com/own, usages: [client auth], expirationSeconds: 3600}}
  status: *condition
coordination.k8s.io/v1/leases: {object: {spec: {holderIdentity: jo, leaseDurationSeconds: 30, renewTime: "2020-01-01T00:00:00.000001Z"}}}
discovery.k8s.io/v1/endpointslices: {object: {addressType: IPv4, endpoints: [{addresses: [192.0.2.1]}], ports: [{port: 80}]}}
events.k8s.io/v1/events:
  object:
    regarding: {namespace: default}
    eventTime: "2020-01-01T00:00:00.000001Z"
    type: Normal
    reason: Tested
    action: Test
    reportingController: tester
    reportingInstance: one
flowcontrol.apiserver.k8s.io/v1/flowschemas:
  object: {spec: {priorityLevelConfiguration: {name: global-default}, matchingPrecedence: 10000}}
  status: *condition
flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations:
  object: {spec: {type: Limited, limited: {nominalConcurrencyShares: 1, limitResponse: {type: Reject}}}}
  status: *condition
networking.k8s.io/v1/ingresses:
  object: {spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}
  status: '{loadBalancer: {ingress: [{ip: MARK}]}}'
  marks: [192.0.2.1, 192.0.2.2]
networking.k8s.io/v1/ingressclasses: {object: {spec: {controller: example.com/own}}}
node.k8s.io/v1/runtimeclasses: {object: {handler: own}}
policy/v1/poddisruptionbudgets: {object: {spec: {minAvailable: 1%, selector: {matchLabels: {app: NAME}}}}, status: *condition}
scheduling.k8s.io/v1/priorityclasses: {object: {value: 1}}
storage.k8s.io/v1/csidrivers: {object: {spec: {volumeLifecycleModes: [Ephemeral]}}}
storage.k8s.io/v1/csinodes: {object: {spec: {drivers: []}}}
storage.k8s.io/v1/csistoragecapacities: {object: {storageClassName: own, capacity: 1Gi}}
storage.k8s.io/v1/storageclasses: {object: {provisioner: example.com/own}}
storage.k8s.io/v1/volumeattachments:
  object: {spec: {attacher: d.example.com, nodeName: sim-0, source: {persistentVolumeName: NAME}}}
  status: '{attached: true, attachmentMetadata: {step: MARK}}'
