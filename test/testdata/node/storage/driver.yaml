apiVersion: v1
kind: Pod
metadata: {name: driver}
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - name: driver
    image: app:1
    command: [/control/csi]
    securityContext: {privileged: true}
    volumeMounts:
    - {name: pods, mountPath: /var/lib/kubelet/pods, mountPropagation: Bidirectional}
    - {name: plugins, mountPath: /var/lib/kubelet/plugins, mountPropagation: Bidirectional}
    - {name: registry, mountPath: /var/lib/kubelet/plugins_registry}
    - {name: disks, mountPath: /disks}
    - {name: control, mountPath: /control}
  volumes:
  - {name: pods, hostPath: {path: /var/lib/kubelet/pods, type: Directory}}
  - {name: plugins, hostPath: {path: /var/lib/kubelet/plugins, type: Directory}}
  - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}}
  - {name: disks, hostPath: {path: $WORK/disks, type: DirectoryOrCreate}}
  - {name: control, hostPath: {path: $WORK/control, type: Directory}}
