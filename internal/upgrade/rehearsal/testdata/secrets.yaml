apiVersion: v1
kind: Secret
metadata:
  name: database
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion": "v1", "data": {"a": "ENCODED"}}'
    example.com/original: PLAIN
data: {a: ENCODED}
stringData: {b: PLAIN}
---
apiVersion: v1
kind: Secret
metadata: {name: registry-login}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: '{"auths": {"example.com": {"password": "PLAIN"}}}'}
---
apiVersion: v1
kind: Secret
metadata: {name: release, labels: {owner: helm, status: deployed}}
data: {release: ENCODED}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: release, labels: {owner: helm, status: superseded}}
data: {release: ENCODED}
