# Warnings, subresources and tables of pods and workloads. Kubernetes' answers are in workloads.json.
- {name: namespace, send: POST /api/v1/namespaces, pick: [kind], body: {metadata: {name: work}}}
- {name: account, send: POST /api/v1/namespaces/work/serviceaccounts, pick: [kind], body: {metadata: {name: default}}}

- name: a doubtful pod gets warnings
  send: POST /api/v1/namespaces/work/pods?dryRun=All
  pick: [spec, containers, "0", securityContext]
  body:
    metadata:
      name: has.dots
      annotations:
        scheduler.alpha.kubernetes.io/critical-pod: ""
        seccomp.security.alpha.kubernetes.io/pod: unconfined
        container.apparmor.security.beta.kubernetes.io/app: localhost/strict
    spec: &doubtful
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: -1
      nodeSelector: {beta.kubernetes.io/arch: amd64}
      imagePullSecrets: [{name: a}, {name: a}, {}]
      hostAliases: [{ip: 192.0.2.1}, {ip: 192.0.2.1}]
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: failure-domain.beta.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]
      affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
      volumes:
      - {name: source, gitRepo: {repository: repo.git}}
      - {name: settings, configMap: {name: settings, items: [{key: a, path: a}, {key: b, path: a/b}, {key: c, path: ab}]}}
      - {name: all, projected: {sources: [{}, {secret: {name: keys, items: [{key: a, path: a}]}}, {serviceAccountToken: {path: a}}]}}
      containers:
      - name: app
        image: app
        env: [{name: A, value: "1"}, {name: A, value: "$(A):2"}, {name: A, value: "3"}]
        ports: [{containerPort: 80}, {containerPort: 80}, {containerPort: 80, hostPort: 80}]
        resources: {limits: {memory: 1500m}}
- name: a doubtful template gets warnings
  send: POST /apis/apps/v1/namespaces/work/deployments
  pick: [kind]
  body:
    metadata: {name: has.dots}
    spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: *doubtful}}
- name: an update of labels gets none
  send: PATCH /apis/apps/v1/namespaces/work/deployments/has.dots
  pick: [metadata, generation]
  body: {metadata: {labels: {a: b}}}
- name: annotations move a Deployment's generation
  send: PATCH /apis/apps/v1/namespaces/work/deployments/has.dots
  pick: [metadata, generation]
  body: {metadata: {annotations: {a: b}}}
- name: but not when they come with the status
  send: PATCH /apis/apps/v1/namespaces/work/deployments/has.dots/status
  pick: [metadata, generation]
  body: {metadata: {annotations: {a: c}}, status: {replicas: 2, readyReplicas: 1, collisionCount: 2}}
- name: a Deployment's counts must add up
  send: PATCH /apis/apps/v1/namespaces/work/deployments/has.dots/status
  pick: [details, causes]
  body: {status: {updatedReplicas: 3, availableReplicas: 2, unavailableReplicas: -1, collisionCount: 1}}
- {name: a Deployment's Ready cell, send: TABLE /apis/apps/v1/namespaces/work/deployments, pick: [rows, "0", cells, "1"]}
- {name: a Deployment's scale, send: GET /apis/apps/v1/namespaces/work/deployments/has.dots/scale}

- name: a pod to resize
  send: POST /api/v1/namespaces/work/pods
  pick: [status]
  body:
    metadata: {name: app}
    spec:
      automountServiceAccountToken: false
      restartPolicy: Never
      initContainers: [{name: proxy, image: proxy, restartPolicy: Always, resources: {requests: {cpu: 100m}}}]
      containers: [{name: app, image: app, resources: {requests: {cpu: "1"}, limits: {cpu: "2", memory: 1Gi}}}]
- name: resources are fixed on the main route
  send: JSONPATCH /api/v1/namespaces/work/pods/app
  pick: [details, causes, "0", field]
  body: [{op: replace, path: /spec/containers/0/resources/limits/cpu, value: "3"}]
- name: a resize is proposed
  send: JSONPATCH /api/v1/namespaces/work/pods/app/resize
  pick: [status]
  body:
  - {op: replace, path: /spec/containers/0/resources/limits/cpu, value: "3"}
  - {op: replace, path: /spec/containers/0/image, value: other}
  - {op: replace, path: /spec/initContainers/0/resources/requests/cpu, value: 200m}
- {name: it changed only the regular container's resources, send: GET /api/v1/namespaces/work/pods/app, pick: [spec]}
- name: a resize removes nothing
  send: JSONPATCH /api/v1/namespaces/work/pods/app/resize
  pick: [details, causes]
  body: [{op: remove, path: /spec/containers/0/resources/limits/cpu}]
- name: a resize is of cpu and memory
  send: JSONPATCH /api/v1/namespaces/work/pods/app/resize
  pick: [details, causes, "0", field]
  body: [{op: add, path: /spec/containers/0/resources/limits/ephemeral-storage, value: 1Gi}]
- name: a pod with no resources
  send: POST /api/v1/namespaces/work/pods
  pick: [status]
  body: {metadata: {name: plain}, spec: {schedulingGates: [{name: wait}], containers: [{name: app, image: app}]}}
- name: a resize keeps the class
  send: JSONPATCH /api/v1/namespaces/work/pods/plain/resize
  pick: [details, causes]
  body: [{op: add, path: /spec/containers/0/resources/requests, value: {cpu: "1"}}]
- name: a gated pod's placement can be narrowed
  send: PATCH /api/v1/namespaces/work/pods/plain
  pick: [spec, nodeSelector]
  body: {spec: {nodeSelector: {disk: fast}}}
- name: and not widened
  send: PATCH /api/v1/namespaces/work/pods/plain
  pick: [details, causes, "0", field]
  body: {spec: {nodeSelector: null}}

- name: an ephemeral container is added
  send: PATCH /api/v1/namespaces/work/pods/app/ephemeralcontainers
  pick: [spec, ephemeralContainers]
  body: {spec: {ephemeralContainers: [{name: debug, image: tools, targetContainerName: app}]}}
- name: it stays, and another has limits on what it may set
  send: PATCH /api/v1/namespaces/work/pods/app/ephemeralcontainers
  pick: [details, causes]
  body: {spec: {ephemeralContainers: [{name: app, image: tools, targetContainerName: none, ports: [{containerPort: 80}]}]}}

- name: a pod's status
  send: PATCH /api/v1/namespaces/work/pods/app/status
  pick: [status]
  body:
    status:
      phase: Running
      podIP: 192.0.2.7
      initContainerStatuses: [{name: proxy, started: true, ready: true, restartCount: 2, state: {running: {}}}]
      containerStatuses: [{name: app, state: {terminated: {exitCode: 3}}}]
- {name: a pod's Ready cell, send: TABLE /api/v1/namespaces/work/pods/app, pick: [rows, "0", cells, "1"]}
- {name: a pod's Status cell, send: TABLE /api/v1/namespaces/work/pods/app, pick: [rows, "0", cells, "2"]}
- {name: a pod's Restarts cell, send: TABLE /api/v1/namespaces/work/pods/app, pick: [rows, "0", cells, "3"]}
- {name: a gated pod's Status cell, send: TABLE /api/v1/namespaces/work/pods/plain, pick: [rows, "0", cells, "2"]}
- {name: pods by field, send: "GET /api/v1/namespaces/work/pods?fieldSelector=status.podIP!=192.0.2.7", pick: [items, "0", metadata, name]}
- name: a container that ended stays so, and host addresses agree
  send: PATCH /api/v1/namespaces/work/pods/app/status
  pick: [details, causes]
  body: {status: {hostIP: 192.0.2.1, hostIPs: [{ip: 192.0.2.2}], containerStatuses: [{name: app, state: {running: {}}}]}}
- name: an init container that fails
  send: PATCH /api/v1/namespaces/work/pods/app/status
  pick: [kind]
  body: {status: {initContainerStatuses: [{name: proxy, state: {waiting: {reason: CrashLoopBackOff}}}]}}
- {name: names the status, send: TABLE /api/v1/namespaces/work/pods/app, pick: [rows, "0", cells, "2"]}
- {name: a pod with no node goes at once, send: DELETE /api/v1/namespaces/work/pods/app, pick: [metadata, deletionGracePeriodSeconds]}
- name: a pod on a node
  send: POST /api/v1/namespaces/work/pods
  pick: [kind]
  body: {metadata: {name: bound}, spec: {nodeName: one, terminationGracePeriodSeconds: 77, containers: [{name: app, image: app}]}}
- {name: gets its grace period, send: DELETE /api/v1/namespaces/work/pods/bound, pick: [metadata, deletionGracePeriodSeconds]}
- {name: and shows as terminating, send: TABLE /api/v1/namespaces/work/pods/bound, pick: [rows, "0", cells, "2"]}

- name: a DaemonSet
  send: POST /apis/apps/v1/namespaces/work/daemonsets
  pick: [metadata, annotations]
  body:
    metadata: {name: agent, annotations: {deprecated.daemonset.template.generation: "3"}}
    spec: {selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: app, image: app}]}}}
- name: counts the changes of its template
  send: PATCH /apis/apps/v1/namespaces/work/daemonsets/agent
  pick: [metadata, annotations]
  body: {metadata: {annotations: null}, spec: {template: {spec: {hostname: other}}}}

- name: a job
  send: POST /apis/batch/v1/namespaces/work/jobs
  pick: [spec, backoffLimit]
  body:
    metadata: {name: batch}
    spec:
      completionMode: Indexed
      completions: 9
      backoffLimitPerIndex: 1
      template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
- name: its indexes cannot both complete and fail
  send: PATCH /apis/batch/v1/namespaces/work/jobs/batch/status
  pick: [details, causes]
  body: {status: {completedIndexes: "1-3,7", failedIndexes: 5-8}}
- name: it cannot complete out of the blue
  send: PATCH /apis/batch/v1/namespaces/work/jobs/batch/status
  pick: [details, causes]
  body: {status: {active: 1, conditions: [{type: Complete, status: "True"}]}}
- name: it completes
  send: PATCH /apis/batch/v1/namespaces/work/jobs/batch/status
  pick: [status, succeeded]
  body:
    status:
      succeeded: 9
      startTime: "2024-01-01T00:00:00Z"
      completionTime: "2024-01-01T00:05:00Z"
      conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]
- name: and cannot go back
  send: PATCH /apis/batch/v1/namespaces/work/jobs/batch/status
  pick: [details, causes]
  body: {status: {succeeded: 1, completionTime: null, conditions: null}}
- {name: a job's Status cell, send: TABLE /apis/batch/v1/namespaces/work/jobs, pick: [rows, "0", cells, "1"]}
- {name: a job's Completions cell, send: TABLE /apis/batch/v1/namespaces/work/jobs, pick: [rows, "0", cells, "2"]}
- {name: a job's Duration cell, send: TABLE /apis/batch/v1/namespaces/work/jobs, pick: [rows, "0", cells, "3"]}
- name: a schedule holds no time zone
  send: POST /apis/batch/v1/namespaces/work/cronjobs
  pick: [details, causes]
  body:
    metadata: {name: nightly}
    spec:
      schedule: "TZ=UTC 0 3 * * *"
      timeZone: Europe//Paris
      jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}
