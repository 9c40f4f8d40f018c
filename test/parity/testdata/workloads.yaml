# Pods and workloads that between them use every field. The recordings beside this file hold Kubernetes' answers
# to changes of them.
apiVersion: v1
kind: Pod
createOnly: true
metadata: {name: w-environment}
spec:
  serviceAccount: default
  automountServiceAccountToken: false
  enableServiceLinks: false
  containers:
  - name: app
    image: registry.example.test:5000/team/app:latest
    imagePullPolicy: Never
    command: [/app]
    args: [--serve]
    workingDir: /srv
    stdin: true
    stdinOnce: true
    tty: true
    terminationMessagePath: /tmp/end
    terminationMessagePolicy: FallbackToLogsOnError
    env:
    - {name: "1a:b~!", value: plain}
    - {name: LABEL, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: "metadata.labels['app']"}}}
    - {name: IPS, valueFrom: {fieldRef: {fieldPath: status.hostIPs}}}
    - {name: CPU, valueFrom: {resourceFieldRef: {containerName: app, resource: limits.cpu, divisor: 1m}}}
    - {name: PAGES, valueFrom: {resourceFieldRef: {resource: requests.hugepages-2Mi, divisor: 1Mi}}}
    - {name: SETTING, valueFrom: {configMapKeyRef: {name: settings, key: a.b, optional: true}}}
    - {name: SECRET, valueFrom: {secretKeyRef: {name: keys, key: token}}}
    envFrom:
    - {prefix: A_, configMapRef: {name: settings}}
    - {secretRef: {name: keys, optional: false}}
---
apiVersion: v1
kind: Pod
createOnly: true
metadata: {name: w-probes}
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 10
  initContainers:
  - name: proxy
    image: proxy
    restartPolicy: Always
    ports: [{containerPort: 53, hostPort: 53, protocol: UDP}]
    startupProbe: {grpc: {port: 9000, service: health}, successThreshold: 1, terminationGracePeriodSeconds: 5}
    lifecycle: {preStop: {sleep: {seconds: 5}}}
  containers:
  - name: app
    image: app:1
    ports: [{name: http, containerPort: 80, hostPort: 8080, hostIP: 127.0.0.1, protocol: SCTP}]
    livenessProbe:
      httpGet: {host: localhost, path: /live, port: http, scheme: HTTPS, httpHeaders: [{name: X-Probe, value: "1"}]}
      initialDelaySeconds: 1
      timeoutSeconds: 2
      periodSeconds: 3
      failureThreshold: 4
    readinessProbe: {tcpSocket: {port: 80, host: localhost}, successThreshold: 2}
    lifecycle: {postStart: {exec: {command: [/warm]}}, preStop: {httpGet: {port: 80}}}
---
apiVersion: v1
kind: Pod
metadata: {name: w-resources}
spec:
  schedulerName: nobody
  automountServiceAccountToken: false
  restartPolicy: OnFailure
  resourceClaims:
  - {name: gpu, resourceClaimName: shared}
  - {name: nic, resourceClaimTemplateName: nics}
  initContainers:
  - {name: setup, image: setup, resources: {limits: {cpu: 1500m}}}
  containers:
  - name: app
    image: app
    resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]
    resources:
      limits: {cpu: "1", memory: 1Gi, hugepages-2Mi: 4Mi, example.test/gpu: "1", ephemeral-storage: 1Gi}
      requests: {cpu: "0.0001", hugepages-2Mi: 4Mi, example.test/gpu: "1"}
      claims: [{name: gpu, request: first}, {name: nic}]
---
apiVersion: v1
kind: Pod
createOnly: true
metadata: {name: w-pod-resources}
spec:
  automountServiceAccountToken: false
  resources: {limits: {cpu: "4", memory: 2Gi}, requests: {cpu: "2"}}
  initContainers: [{name: proxy, image: proxy, restartPolicy: Always, resources: {requests: {cpu: 500m}}}]
  containers: [{name: app, image: app, resources: {limits: {cpu: "1", memory: 1Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: w-security
  annotations:
    seccomp.security.alpha.kubernetes.io/pod: localhost/profiles/pod.json
    container.seccomp.security.alpha.kubernetes.io/app: docker/default
    container.apparmor.security.beta.kubernetes.io/helper: localhost/helper
    controller.kubernetes.io/pod-deletion-cost: "-5"
spec:
  schedulerName: nobody
  automountServiceAccountToken: false
  os: {name: linux}
  hostUsers: true
  securityContext:
    runAsUser: 1000
    runAsGroup: 1000
    runAsNonRoot: true
    fsGroup: 2000
    fsGroupChangePolicy: OnRootMismatch
    supplementalGroups: [3000]
    supplementalGroupsPolicy: Strict
    seLinuxChangePolicy: Recursive
    seLinuxOptions: {level: "s0:c1"}
    seccompProfile: {type: Localhost, localhostProfile: profiles/pod.json}
    appArmorProfile: {type: RuntimeDefault}
    sysctls: [{name: net/ipv4/ip_forward, value: "1"}]
  containers:
  - name: app
    image: app
    securityContext:
      runAsUser: 1
      runAsGroup: 1
      privileged: false
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      procMount: Unmasked
      capabilities: {add: [NET_ADMIN], drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}
      appArmorProfile: {type: Localhost, localhostProfile: app}
  - {name: helper, image: helper}
---
apiVersion: v1
kind: Pod
createOnly: true
metadata: {name: w-windows}
spec:
  automountServiceAccountToken: false
  os: {name: windows}
  hostNetwork: true
  hostPID: false
  hostIPC: false
  securityContext:
    windowsOptions: {hostProcess: true, runAsUserName: 'NT AUTHORITY\SYSTEM', gmsaCredentialSpecName: accounts, gmsaCredentialSpec: "{}"}
  containers:
  - name: app
    image: app
    ports: [{containerPort: 80}, {containerPort: 81, hostPort: 81}]
    securityContext: {runAsNonRoot: false, windowsOptions: {hostProcess: true, runAsUserName: worker}}
---
apiVersion: v1
kind: Pod
createOnly: true
metadata:
  name: w-host
  annotations:
    scheduler.alpha.kubernetes.io/tolerations: '[{"key":"a","operator":"Exists"}]'
    pod.beta.kubernetes.io/init-containers: "[]"
spec:
  automountServiceAccountToken: false
  nodeName: some-node
  hostNetwork: false
  hostPID: true
  hostIPC: false
  shareProcessNamespace: false
  setHostnameAsFQDN: true
  hostname: one
  subdomain: group
  dnsPolicy: ClusterFirstWithHostNet
  dnsConfig: {nameservers: [192.0.2.1, "2001:db8::1", 192.0.2.3], searches: [example.test.], options: [{name: rotate}]}
  hostAliases: [{ip: 192.0.2.2, hostnames: [db]}]
  readinessGates: [{conditionType: example.test/ready}]
  securityContext: {sysctls: [{name: net.core.somaxconn, value: "1"}, {name: kernel.shmmax, value: "1"}]}
  volumes: [{name: root, hostPath: {path: /, type: Directory}}]
  containers:
  - name: app
    image: app
    securityContext: {privileged: true}
    volumeMounts:
    - {name: root, mountPath: /host, mountPropagation: Bidirectional, subPathExpr: $(POD)}
    - {name: root, mountPath: /frozen, readOnly: true, recursiveReadOnly: Enabled, subPath: etc}
---
apiVersion: v1
kind: Pod
metadata: {name: w-gated, labels: {app: web, track: blue}}
spec:
  automountServiceAccountToken: false
  schedulingGates: [{name: example.test/quota}, {name: second}]
  activeDeadlineSeconds: 600
  nodeSelector: {disk: fast}
  tolerations: [{key: busy, operator: Equal, value: very, effect: NoExecute, tolerationSeconds: 30}, {operator: Exists}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions: [{key: cores, operator: Gt, values: ["4"]}]
          matchFields: [{key: metadata.name, operator: NotIn, values: [node-1]}]
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 10, preference: {matchExpressions: [{key: zone, operator: In, values: [a]}]}}
  containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Pod
createOnly: true
metadata: {name: w-neighbours, labels: {app: web, track: blue, tenant: one}}
spec:
  automountServiceAccountToken: false
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: zone
        namespaces: [shop]
        labelSelector: {matchLabels: {app: cache}}
        namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}
        matchLabelKeys: [track]
        mismatchLabelKeys: [tenant]
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 100, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {}}}
  topologySpreadConstraints:
  - maxSkew: 1
    minDomains: 2
    topologyKey: zone
    whenUnsatisfiable: DoNotSchedule
    nodeAffinityPolicy: Honor
    nodeTaintsPolicy: Ignore
    labelSelector: {matchLabels: {other: web}}
    matchLabelKeys: [track]
  containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Pod
createOnly: true
metadata: {name: w-files}
spec:
  automountServiceAccountToken: false
  volumes:
  - {name: secret, secret: {secretName: keys, defaultMode: 256, optional: true, items: [{key: a, path: dir/a, mode: 256}]}}
  - {name: settings, configMap: {name: settings, defaultMode: 256, items: [{key: a, path: a}]}}
  - name: about
    downwardAPI:
      defaultMode: 256
      items:
      - {path: labels, mode: 256, fieldRef: {fieldPath: metadata.labels}}
      - {path: memory, resourceFieldRef: {containerName: app, resource: requests.memory, divisor: 1Ki}}
  - name: all
    projected:
      defaultMode: 256
      sources:
      - secret: {name: keys, items: [{key: a, path: other}]}
      - configMap: {name: settings, items: [{key: b, path: b, mode: 256}]}
      - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}
      - serviceAccountToken: {path: token, audience: vault, expirationSeconds: 600}
      - clusterTrustBundle: {name: roots, path: roots.pem}
  containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Pod
createOnly: true
metadata: {name: w-claims}
spec:
  automountServiceAccountToken: false
  volumes:
  - {name: memory, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
  - {name: claim, persistentVolumeClaim: {claimName: w-claims-other, readOnly: true}}
  - name: scratch
    ephemeral:
      volumeClaimTemplate:
        metadata: {labels: {app: web}, annotations: {note: hello}}
        spec: {accessModes: [ReadWriteOnce], storageClassName: fast, volumeMode: Block, resources: {requests: {storage: 1Gi}}}
  - {name: inline, csi: {driver: Store.example.test, fsType: ext4, volumeAttributes: {a: b}, nodePublishSecretRef: {name: keys}}}
  - {name: layers, image: {reference: data, pullPolicy: Never}}
  containers:
  - name: app
    image: app
    volumeMounts: [{name: memory, mountPath: /abs}, {name: layers, mountPath: /layers}]
    volumeDevices: [{name: scratch, devicePath: /dev/scratch}]
---
apiVersion: v1
kind: PodTemplate
createOnly: true
metadata: {name: w-network-storage}
template:
  spec:
    volumes:
    - {name: nfs, nfs: {server: files, path: /export}}
    - name: iscsi
      iscsi:
        targetPortal: 192.0.2.1:3260
        iqn: iqn.2001-04.test.example:disk
        lun: 1
        iscsiInterface: eth0
        initiatorName: eui.0123456789abcdef
        chapAuthSession: true
        secretRef: {name: chap}
    - {name: fc, fc: {targetWWNs: [500a0982991b8dc5], lun: 2}}
    - {name: wwid, fc: {wwids: ["3600"]}}
    - {name: rbd, rbd: {monitors: [mon], image: disk, pool: fast, user: me, keyring: /keys}}
    - {name: cephfs, cephfs: {monitors: [mon], path: /}}
    - {name: gluster, glusterfs: {endpoints: peers, path: volume}}
    - {name: quobyte, quobyte: {registry: "a:1,b:2", volume: data, tenant: us}}
    - {name: flex, flexVolume: {driver: example/lvm, options: {size: big}}}
    - {name: git, gitRepo: {repository: repo.git, directory: .}}
    containers: [{name: app, image: app}]
---
apiVersion: v1
kind: PodTemplate
createOnly: true
metadata: {name: w-cloud-storage}
template:
  spec:
    volumes:
    - {name: gce, gcePersistentDisk: {pdName: disk, partition: 1}}
    - {name: aws, awsElasticBlockStore: {volumeID: vol-1, partition: 1}}
    - {name: cinder, cinder: {volumeID: one, secretRef: {name: keys}}}
    - {name: share, azureFile: {secretName: keys, shareName: share}}
    - {name: azure, azureDisk: {diskName: disk, diskURI: /subscriptions/1, kind: Managed, cachingMode: None, fsType: xfs, readOnly: true}}
    - {name: vsphere, vsphereVolume: {volumePath: disk.vmdk}}
    - {name: photon, photonPersistentDisk: {pdID: one}}
    - {name: portworx, portworxVolume: {volumeID: one}}
    - {name: flocker, flocker: {datasetName: data}}
    - {name: scaleio, scaleIO: {gateway: gate, system: one, volumeName: data, storageMode: ThickProvisioned, fsType: ext4}}
    - {name: storageos, storageos: {volumeName: data, volumeNamespace: shop, secretRef: {name: keys}}}
    containers: [{name: app, image: app}]
---
apiVersion: v1
kind: PodTemplate
metadata: {name: w-admitted}
template:
  metadata: {labels: {app: web}, annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}}
  spec:
    serviceAccountName: worker
    priorityClassName: high
    priority: 10
    preemptionPolicy: Never
    runtimeClassName: sandbox
    overhead: {cpu: 100m, memory: 1Mi}
    terminationGracePeriodSeconds: 5
    imagePullSecrets: [{name: registry}]
    hostNetwork: true
    containers: [{name: app, image: app, ports: [{containerPort: 80, hostPort: 80}], resources: {limits: {cpu: "1"}}}]
---
apiVersion: v1
kind: ReplicationController
metadata: {name: w-replicator}
spec:
  replicas: 0
  minReadySeconds: 1
  template:
    metadata: {labels: {app: w-replicator}}
    spec: {volumes: [{name: disk, gcePersistentDisk: {pdName: disk}}], containers: [{name: app, image: app}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: w-replicas}
spec:
  replicas: 0
  selector: {matchExpressions: [{key: app, operator: In, values: [w-replicas, other]}]}
  template: {metadata: {labels: {app: w-replicas}}, spec: {containers: [{name: app, image: app}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: w-rolling}
spec:
  replicas: 0
  selector: {matchLabels: {app: w-rolling}}
  strategy: {rollingUpdate: {maxSurge: 200%, maxUnavailable: 0}}
  template: {metadata: {labels: {app: w-rolling}}, spec: {containers: [{name: app, image: app}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: w-stateful}
spec:
  replicas: 0
  serviceName: peers
  minReadySeconds: 1
  revisionHistoryLimit: 2
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1, maxUnavailable: 50%}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
  selector: {matchLabels: {app: w-stateful}}
  template:
    metadata: {labels: {app: w-stateful}}
    spec: {restartPolicy: Always, containers: [{name: app, image: app, volumeMounts: [{name: data, mountPath: /data}]}]}
  volumeClaimTemplates:
  - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: w-daemon}
spec:
  minReadySeconds: 1
  revisionHistoryLimit: 2
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}
  selector: {matchLabels: {app: w-daemon}}
  template: {metadata: {labels: {app: w-daemon}}, spec: {nodeSelector: {none: here}, containers: [{name: app, image: app}]}}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: {name: w-revision}
revision: 2
data: {spec: {size: 1}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: w-indexed}
spec:
  managedBy: example.test/queue
  completionMode: Indexed
  completions: 8
  parallelism: 8
  backoffLimitPerIndex: 1
  maxFailedIndexes: 4
  podReplacementPolicy: Failed
  successPolicy: {rules: [{succeededIndexes: "0,2-4", succeededCount: 2}]}
  podFailurePolicy:
    rules:
    - {action: FailIndex, onExitCodes: {containerName: app, operator: In, values: [1, 42]}}
    - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
  template: {metadata: {labels: {app: w-indexed}}, spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: w-queued}
spec:
  managedBy: example.test/queue
  suspend: true
  manualSelector: true
  selector: {matchLabels: {app: w-queued}}
  activeDeadlineSeconds: 60
  ttlSecondsAfterFinished: 60
  backoffLimit: 1
  template:
    metadata: {labels: {app: w-queued, tier: low}, annotations: {note: hello}}
    spec:
      restartPolicy: OnFailure
      nodeSelector: {disk: fast}
      tolerations: [{key: busy, operator: Exists}]
      schedulingGates: [{name: wait}]
      affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]}}
      containers: [{name: app, image: app}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: w-nightly}
spec:
  schedule: "0 3 29 2 *"
  timeZone: America/Argentina/Buenos_Aires
  suspend: true
  concurrencyPolicy: Replace
  startingDeadlineSeconds: 60
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 2
  jobTemplate:
    metadata: {labels: {app: w-nightly}}
    spec:
      manualSelector: false
      completionMode: Indexed
      completions: 2
      backoffLimitPerIndex: 1
      successPolicy: {rules: [{succeededCount: 1}]}
      podFailurePolicy: {rules: [{action: Count, onPodConditions: [{type: Evicted, status: "False"}]}]}
      template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
