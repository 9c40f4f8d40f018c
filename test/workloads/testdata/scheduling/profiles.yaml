apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
  - schedulerName: packer
    plugins:
      score:
        disabled: [{name: "*"}]
        enabled: [{name: NodeResourcesFit}]
    pluginConfig:
      - name: NodeResourcesFit
        args:
          ignoredResourceGroups: [ignored.example]
          scoringStrategy: {type: MostAllocated}
  - schedulerName: half-full
    plugins:
      multiPoint:
        enabled: [{name: NodeResourcesFit, weight: 50}]
    pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy:
            type: RequestedToCapacityRatio
            resources: [{name: cpu, weight: 1}]
            requestedToCapacityRatio:
              shape: [{utilization: 0, score: 0}, {utilization: 50, score: 10}, {utilization: 100, score: 0}]
  - schedulerName: fenced
    plugins:
      multiPoint:
        disabled: [{name: TaintToleration}, {name: DefaultPreemption}]
    pluginConfig:
      - name: NodeAffinity
        args:
          addedAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: fenced, operator: Exists}]}]
