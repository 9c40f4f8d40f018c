# Each case is a Deployment called web, and an autoscaler for it.
#   pods     each one's CPU usage, with + between containers or ? for none, and then its state if it is not long ready
#   replicas by default the number of pods
#   podSpec  by default one container that requests 100m and 32Mi. It uses 64Mi
#   values   custom and external metrics, by route and selectors
#   spec     changes to an autoscaler that aims at 80% CPU, with 1 to 20 replicas
#   rival    whether an autoscaler with the same spec came first
up: {pods: [120m, 130m, 140m]}
down: {pods: [10m, 20m, 30m, 40m]}
tolerated-above: {pods: [87m, 87m]}
tolerated-below: {pods: [73m, 73m, 73m, 73m, 73m, 73m, 73m, 73m, 73m, 73m, 73m, 73m]}
past-tolerance: {pods: [89m, 89m]}
idle: {pods: ["0", "0"]}
doubling: {pods: [900m, 900m, 900m]}
four-from-one: {pods: [900m]}
too-many: {pods: [900m, 900m], spec: {maxReplicas: 3}}
too-few: {pods: [1m, 1m, 1m], spec: {minReplicas: 2}}
above-max: {pods: [80m, 80m, 80m], spec: {maxReplicas: 2}}
below-min: {pods: [80m], spec: {minReplicas: 3}}
scaled-to-zero: {}

missing-damps-up: {pods: [200m, 200m, "?"]}
missing-stops-up: {pods: [120m, "?", "?"]}
missing-damps-down: {pods: [10m, 10m, 10m, "?"]}
missing-stops-down: {pods: [70m, "?", "?"]}
missing-above-request:
  pods: [10m, 10m, "?", "?"]
  spec: {metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 300}}}]}
pending-damps-up: {pods: [300m, "? Pending", "? Pending"]}
pending-down: {pods: [10m, 10m, "? Pending"]}
never-ready: {pods: [200m, 900m never-ready]}
no-longer-ready: {pods: [100m, 200m no-longer-ready]}
just-ready: {pods: [200m, 900m just-ready]}
young: {pods: [100m, 200m young]}
failed-and-deleted: {replicas: 2, pods: [120m, 120m, 900m Failed, 900m deleted]}
surging: {replicas: 2, pods: [60m, 60m, 60m, "?"]}
none-ready: {pods: [100m never-ready]}
no-metrics: {pods: ["?"]}

no-request: {pods: [100m], podSpec: {containers: [{name: app, image: app}]}}
sidecar:
  pods: [100m+200m]
  podSpec: &sidecar
    containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
    initContainers: [{name: init, image: app}, {name: proxy, image: app, restartPolicy: Always, resources: {requests: {cpu: 100m}}}]
container:
  pods: [10m+200m]
  podSpec: *sidecar
  spec: &proxy {metrics: [{type: ContainerResource, containerResource: {name: cpu, container: proxy, target: {type: Utilization, averageUtilization: 70}}}]}
container-absent: {pods: [10m], spec: *proxy}
container-average:
  pods: [10m+200m]
  podSpec: *sidecar
  spec: {metrics: [{type: ContainerResource, containerResource: {name: cpu, container: proxy, target: {type: AverageValue, averageValue: 100m}}}]}
memory-counts-unready:
  pods: [1m, 1m never-ready]
  spec: {metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 150}}}]}
memory-average:
  pods: [1m, 1m, 1m, "?"]
  spec: {metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 256Mi}}}]}
average-no-metrics:
  pods: ["?"]
  spec: {metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 256Mi}}}]}

pods:
  pods: [1m, 1m, 1m]
  values: {pods/*/requests app=web verb=GET: ["30", "25500m"]}
  spec: {metrics: [&requests {type: Pods, pods: {metric: {name: requests, selector: {matchLabels: {verb: GET}}}, target: {type: AverageValue, averageValue: "10"}}}]}
pods-absent: {pods: [1m], spec: {metrics: [*requests]}}
object:
  pods: [1m, 1m, 1m never-ready]
  values: {ingresses.networking.k8s.io/door/hits: [2k]}
  spec: {metrics: [&hits {type: Object, object: {describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: door}, metric: {name: hits}, target: {type: Value, value: 1k}}}]}
object-absent: {pods: [1m], spec: {metrics: [*hits]}}
object-average:
  pods: [1m, 1m, 1m]
  values: {services/web/hits: ["100"]}
  spec: {metrics: [&share {type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: web}, metric: {name: hits}, target: {type: AverageValue, averageValue: "20"}}}]}
object-average-absent: {pods: [1m], spec: {metrics: [*share]}}
object-mistyped:
  pods: [1m]
  spec: {metrics: [{type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: web}, metric: {name: hits}, target: {type: Value, averageValue: "20"}}}]}
object-unknown:
  pods: [1m]
  spec: {metrics: [{type: Object, object: {describedObject: {apiVersion: example.test/v1, kind: Thing, name: web}, metric: {name: hits}, target: {type: Value, value: "20"}}}]}
object-namespace:
  pods: [1m]
  values: {metrics/hits: ["3"]}
  spec: {metrics: [{type: Object, object: {describedObject: {apiVersion: v1, kind: Namespace, name: other}, metric: {name: hits}, target: {type: Value, value: "1"}}}]}
external:
  pods: [1m, 1m]
  values: {backlog queue=mail: ["10", "20"]}
  spec: {metrics: [&backlog {type: External, external: {metric: {name: backlog, selector: {matchLabels: {queue: mail}}}, target: {type: Value, value: "20"}}}]}
external-absent: {pods: [1m], spec: {metrics: [*backlog]}}
external-average:
  pods: [1m, 1m, 1m]
  values: {backlog: ["10", "21"]}
  spec: {metrics: [&each {type: External, external: {metric: {name: backlog}, target: {type: AverageValue, averageValue: "30"}}}]}
external-average-absent: {pods: [1m], spec: {metrics: [*each]}}

highest-wins:
  pods: [120m, 120m]
  values: {backlog: ["120"]}
  spec: &two {metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}, *each]}
one-fails-up: {pods: [120m, 120m], spec: *two}
one-fails-down: {pods: [10m, 10m], spec: *two}

default-behavior: {pods: [900m, 900m], spec: {behavior: {}}}
up-by-percent: {pods: [900m, 900m, 900m], spec: {behavior: {scaleUp: {policies: [&half {type: Percent, value: 50, periodSeconds: 60}, &one {type: Pods, value: 1, periodSeconds: 60}]}}}}
up-by-least: {pods: [900m, 900m, 900m], spec: {behavior: {scaleUp: {selectPolicy: Min, policies: [*half, *one]}}}}
up-disabled: {pods: [900m], spec: {behavior: {scaleUp: {selectPolicy: Disabled}}}}
up-stabilized: {pods: [900m], spec: {behavior: {scaleUp: {stabilizationWindowSeconds: 60}}}}
up-to-max: {pods: [900m], spec: {maxReplicas: 3, behavior: {}}}
down-by-percent: {pods: [1m, 1m, 1m, 1m, 1m], spec: {behavior: {scaleDown: {policies: [*half, *one]}}}}
down-by-least: {pods: [1m, 1m, 1m, 1m, 1m], spec: {behavior: {scaleDown: {selectPolicy: Min, policies: [*half, *one]}}}}
down-disabled: {pods: [1m, 1m], spec: {behavior: {scaleDown: {selectPolicy: Disabled}}}}
down-stabilized: {pods: [1m, 1m], spec: {behavior: {scaleDown: {stabilizationWindowSeconds: 60}}}}
down-to-min: {pods: [1m, 1m, 1m], spec: {minReplicas: 2, behavior: {}}}

ambiguous: {pods: [80m], rival: true}
target-absent: {spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: other}}}
target-unknown: {spec: {scaleTargetRef: {apiVersion: v1, kind: Deployment, name: web}}}
target-unscalable: {spec: {scaleTargetRef: {apiVersion: apps/v1, kind: DaemonSet, name: web}}}
