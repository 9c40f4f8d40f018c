above-max:
- replicas 2, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 2
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 2; reason: Current
  number of replicas above Spec.MaxReplicas'
- '{"currentReplicas":3,"desiredReplicas":2,"currentMetrics":null}'
ambiguous:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False AmbiguousSelector - pods by selector app=web are controlled
  by multiple HPAs: [ambiguous/rival ambiguous/web]'
- 'horizontal-pod-autoscaler Warning AmbiguousSelector - pods by selector app=web
  are controlled by multiple HPAs: [ambiguous/rival ambiguous/web]'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - pods by selector
  app=web are controlled by multiple HPAs: [ambiguous/rival ambiguous/web]'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":null}'
average-no-metrics:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetResourceMetric - the HPA was unable to compute the
  replica count: failed to get memory usage: unable to get metrics for resource memory:
  no metrics returned from resource metrics API'
- 'horizontal-pod-autoscaler Warning FailedGetResourceMetric - failed to get memory
  usage: unable to get metrics for resource memory: no metrics returned from resource
  metrics API'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 1), first error is: failed to get memory resource metric value:
  failed to get memory usage: unable to get metrics for resource memory: no metrics
  returned from resource metrics API'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":[{"type":""}]}'
below-min:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: Current
  number of replicas below Spec.MinReplicas'
- '{"currentReplicas":1,"desiredReplicas":3,"currentMetrics":null}'
container:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu container resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: cpu container
  resource utilization (percentage of request) above target'
- '{"currentReplicas":1,"desiredReplicas":3,"currentMetrics":[{"type":"ContainerResource","containerResource":{"name":"cpu","current":{"averageValue":"200m","averageUtilization":200},"container":"proxy"}}]}'
container-absent:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetContainerResourceMetric - the HPA was unable to compute
  the replica count: failed to get cpu utilization: unable to get metrics for resource
  cpu: failed to get container metrics: container proxy not present in metrics for
  pod container-absent/web-0'
- 'horizontal-pod-autoscaler Warning FailedGetContainerResourceMetric - failed to
  get cpu utilization: unable to get metrics for resource cpu: failed to get container
  metrics: container proxy not present in metrics for pod container-absent/web-0'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 1), first error is: failed to get proxy container metric value:
  failed to get cpu utilization: unable to get metrics for resource cpu: failed to
  get container metrics: container proxy not present in metrics for pod container-absent/web-0'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":[{"type":""}]}'
container-average:
- replicas 2, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 2
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 2; reason: cpu resource
  above target'
- '{"currentReplicas":1,"desiredReplicas":2,"currentMetrics":[{"type":"ContainerResource","containerResource":{"name":"cpu","current":{"averageValue":"200m"},"container":"proxy"}}]}'
default-behavior:
- replicas 6, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 6
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True ScaleUpLimit - the desired replica count is increasing faster
  than the maximum scale rate
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 6; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":2,"desiredReplicas":6,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"900m","averageUtilization":900}}}]}'
doubling:
- replicas 6, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 6
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True ScaleUpLimit - the desired replica count is increasing faster
  than the maximum scale rate
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 6; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":3,"desiredReplicas":6,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"900m","averageUtilization":900}}}]}'
down:
- replicas 2, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 2
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 2; reason: All metrics
  below target'
- '{"currentReplicas":4,"desiredReplicas":2,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"25m","averageUtilization":25}}}]}'
down-by-least:
- replicas 4, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 4
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True ScaleDownLimit - the desired replica count is decreasing faster
  than the maximum scale rate
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 4; reason: All metrics
  below target'
- '{"currentReplicas":5,"desiredReplicas":4,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"1m","averageUtilization":1}}}]}'
down-by-percent:
- replicas 2, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 2
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True ScaleDownLimit - the desired replica count is decreasing faster
  than the maximum scale rate
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 2; reason: All metrics
  below target'
- '{"currentReplicas":5,"desiredReplicas":2,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"1m","averageUtilization":1}}}]}'
down-disabled:
- replicas 2, lastScaleTime false
- AbleToScale=True ReadyForNewScale - recommended size matches current size
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True ScaleDownLimit - the desired replica count is decreasing faster
  than the maximum scale rate
- '{"currentReplicas":2,"desiredReplicas":2,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"1m","averageUtilization":1}}}]}'
down-stabilized:
- replicas 2, lastScaleTime false
- AbleToScale=True ScaleDownStabilized - recent recommendations were higher than current
  one, applying the highest recent recommendation
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- '{"currentReplicas":2,"desiredReplicas":2,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"1m","averageUtilization":1}}}]}'
down-to-min:
- replicas 2, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 2
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True TooFewReplicas - the desired replica count is less than the
  minimum replica count
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 2; reason: All metrics
  below target'
- '{"currentReplicas":3,"desiredReplicas":2,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"1m","averageUtilization":1}}}]}'
external:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- 'ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from external metric backlog(&LabelSelector{MatchLabels:map[string]string{queue:
  mail,},MatchExpressions:[]LabelSelectorRequirement{},})'
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: external
  metric backlog(&LabelSelector{MatchLabels:map[string]string{queue: mail,},MatchExpressions:[]LabelSelectorRequirement{},})
  above target'
- '{"currentReplicas":2,"desiredReplicas":3,"currentMetrics":[{"type":"External","external":{"metric":{"name":"backlog","selector":{"matchLabels":{"queue":"mail"}}},"current":{"value":"30"}}}]}'
external-absent:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetExternalMetric - the HPA was unable to compute the
  replica count: unable to get external metric external-absent/backlog/&LabelSelector{MatchLabels:map[string]string{queue:
  mail,},MatchExpressions:[]LabelSelectorRequirement{},}: no metrics returned from
  external metrics API'
- 'horizontal-pod-autoscaler Warning FailedGetExternalMetric - unable to get external
  metric external-absent/backlog/&LabelSelector{MatchLabels:map[string]string{queue:
  mail,},MatchExpressions:[]LabelSelectorRequirement{},}: no metrics returned from
  external metrics API'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 1), first error is: failed to get backlog external metric value:
  failed to get external metric backlog: unable to get external metric external-absent/backlog/&LabelSelector{MatchLabels:map[string]string{queue:
  mail,},MatchExpressions:[]LabelSelectorRequirement{},}: no metrics returned from
  external metrics API'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":[{"type":""}]}'
external-average:
- replicas 2, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 2
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from external metric backlog(nil)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 2; reason: All metrics
  below target'
- '{"currentReplicas":3,"desiredReplicas":2,"currentMetrics":[{"type":"External","external":{"metric":{"name":"backlog"},"current":{"averageValue":"10334m"}}}]}'
external-average-absent:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetExternalMetric - the HPA was unable to compute the
  replica count: unable to get external metric external-average-absent/backlog/nil:
  no metrics returned from external metrics API'
- 'horizontal-pod-autoscaler Warning FailedGetExternalMetric - unable to get external
  metric external-average-absent/backlog/nil: no metrics returned from external metrics
  API'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 1), first error is: failed to get backlog external metric value:
  failed to get backlog external metric: unable to get external metric external-average-absent/backlog/nil:
  no metrics returned from external metrics API'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":[{"type":""}]}'
failed-and-deleted:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":2,"desiredReplicas":3,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"120m","averageUtilization":120}}}]}'
four-from-one:
- replicas 4, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 4
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True ScaleUpLimit - the desired replica count is increasing faster
  than the maximum scale rate
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 4; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":1,"desiredReplicas":4,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"900m","averageUtilization":900}}}]}'
highest-wins:
- replicas 4, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 4
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from external metric backlog(nil)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 4; reason: external
  metric backlog(nil) above target'
- '{"currentReplicas":2,"desiredReplicas":4,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"120m","averageUtilization":120}}},{"type":"External","external":{"metric":{"name":"backlog"},"current":{"averageValue":"60"}}}]}'
idle:
- replicas 1, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 1
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True TooFewReplicas - the desired replica count is less than the
  minimum replica count
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 1; reason: All metrics
  below target'
- '{"currentReplicas":2,"desiredReplicas":1,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"0","averageUtilization":0}}}]}'
just-ready:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":2,"desiredReplicas":3,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"200m","averageUtilization":200}}}]}'
memory-average:
- replicas 2, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 2
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from memory resource
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 2; reason: All metrics
  below target'
- '{"currentReplicas":4,"desiredReplicas":2,"currentMetrics":[{"type":"Resource","resource":{"name":"memory","current":{"averageValue":"67108864"}}}]}'
memory-counts-unready:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from memory resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: memory
  resource utilization (percentage of request) above target'
- '{"currentReplicas":2,"desiredReplicas":3,"currentMetrics":[{"type":"Resource","resource":{"name":"memory","current":{"averageValue":"67108864","averageUtilization":200}}}]}'
missing-above-request:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: All metrics
  below target'
- '{"currentReplicas":4,"desiredReplicas":3,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"10m","averageUtilization":10}}}]}'
missing-damps-down:
- replicas 2, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 2
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 2; reason: All metrics
  below target'
- '{"currentReplicas":4,"desiredReplicas":2,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"10m","averageUtilization":10}}}]}'
missing-damps-up:
- replicas 5, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 5
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 5; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":3,"desiredReplicas":5,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"200m","averageUtilization":200}}}]}'
missing-stops-down:
- replicas 3, lastScaleTime false
- AbleToScale=True ReadyForNewScale - recommended size matches current size
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- '{"currentReplicas":3,"desiredReplicas":3,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"70m","averageUtilization":70}}}]}'
missing-stops-up:
- replicas 3, lastScaleTime false
- AbleToScale=True ReadyForNewScale - recommended size matches current size
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- '{"currentReplicas":3,"desiredReplicas":3,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"120m","averageUtilization":120}}}]}'
never-ready:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":2,"desiredReplicas":3,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"200m","averageUtilization":200}}}]}'
no-longer-ready:
- replicas 4, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 4
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 4; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":2,"desiredReplicas":4,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"150m","averageUtilization":150}}}]}'
no-metrics:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetResourceMetric - the HPA was unable to compute the
  replica count: failed to get cpu utilization: unable to get metrics for resource
  cpu: no metrics returned from resource metrics API'
- 'horizontal-pod-autoscaler Warning FailedGetResourceMetric - failed to get cpu utilization:
  unable to get metrics for resource cpu: no metrics returned from resource metrics
  API'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 1), first error is: failed to get cpu resource metric value: failed
  to get cpu utilization: unable to get metrics for resource cpu: no metrics returned
  from resource metrics API'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":[{"type":""}]}'
no-request:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetResourceMetric - the HPA was unable to compute the
  replica count: failed to get cpu utilization: missing request for cpu in container
  app of Pod web-0'
- 'horizontal-pod-autoscaler Warning FailedGetResourceMetric - failed to get cpu utilization:
  missing request for cpu in container app of Pod web-0'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 1), first error is: failed to get cpu resource metric value: failed
  to get cpu utilization: missing request for cpu in container app of Pod web-0'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":[{"type":""}]}'
none-ready:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetResourceMetric - the HPA was unable to compute the
  replica count: failed to get cpu utilization: did not receive metrics for targeted
  pods (pods might be unready)'
- 'horizontal-pod-autoscaler Warning FailedGetResourceMetric - failed to get cpu utilization:
  did not receive metrics for targeted pods (pods might be unready)'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 1), first error is: failed to get cpu resource metric value: failed
  to get cpu utilization: did not receive metrics for targeted pods (pods might be
  unready)'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":[{"type":""}]}'
object:
- replicas 4, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 4
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from Ingress metric hits
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 4; reason: Ingress
  metric hits above target'
- '{"currentReplicas":3,"desiredReplicas":4,"currentMetrics":[{"type":"Object","object":{"metric":{"name":"hits"},"current":{"value":"2k"},"describedObject":{"kind":"Ingress","name":"door","apiVersion":"networking.k8s.io/v1"}}}]}'
object-absent:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetObjectMetric - the HPA was unable to compute the replica
  count: unable to get metric hits: Ingress on object-absent door/unable to fetch
  metrics from custom metrics API: the custom metrics API server returned 0 results
  when we asked for exactly one'
- 'horizontal-pod-autoscaler Warning FailedGetObjectMetric - unable to get metric
  hits: Ingress on object-absent door/unable to fetch metrics from custom metrics
  API: the custom metrics API server returned 0 results when we asked for exactly
  one'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 1), first error is: failed to get object metric value: unable
  to get metric hits: Ingress on object-absent door/unable to fetch metrics from custom
  metrics API: the custom metrics API server returned 0 results when we asked for
  exactly one'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":[{"type":""}]}'
object-average:
- replicas 5, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 5
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from external metric hits(nil)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 5; reason: external
  metric hits(nil) above target'
- '{"currentReplicas":3,"desiredReplicas":5,"currentMetrics":[{"type":"Object","object":{"metric":{"name":"hits"},"current":{"averageValue":"33334m"},"describedObject":{"kind":"","name":""}}}]}'
object-average-absent:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetObjectMetric - the HPA was unable to compute the replica
  count: unable to get metric hits: Service on object-average-absent web/unable to
  fetch metrics from custom metrics API: the custom metrics API server returned 0
  results when we asked for exactly one'
- 'horizontal-pod-autoscaler Warning FailedGetObjectMetric - unable to get metric
  hits: Service on object-average-absent web/unable to fetch metrics from custom metrics
  API: the custom metrics API server returned 0 results when we asked for exactly
  one'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 1), first error is: failed to get object metric value: failed
  to get hits object metric: unable to get metric hits: Service on object-average-absent
  web/unable to fetch metrics from custom metrics API: the custom metrics API server
  returned 0 results when we asked for exactly one'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":[{"type":""}]}'
object-mistyped:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetObjectMetric - the HPA was unable to compute the replica
  count: invalid object metric source: neither a value target nor an average value
  target was set'
- 'horizontal-pod-autoscaler Warning FailedGetObjectMetric - invalid object metric
  source: neither a value target nor an average value target was set'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 1), first error is: failed to get object metric value: invalid
  object metric source: neither a value target nor an average value target was set'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":[{"type":""}]}'
object-namespace:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from Namespace metric hits
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: Namespace
  metric hits above target'
- '{"currentReplicas":1,"desiredReplicas":3,"currentMetrics":[{"type":"Object","object":{"metric":{"name":"hits"},"current":{"value":"3"},"describedObject":{"kind":"Namespace","name":"other","apiVersion":"v1"}}}]}'
object-unknown:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetObjectMetric - the HPA was unable to compute the replica
  count: unable to get metric hits: Thing on object-unknown web/unable to fetch metrics
  from custom metrics API: unable to map kind Thing.example.test to resource: no matches
  for kind "Thing" in group "example.test"'
- 'horizontal-pod-autoscaler Warning FailedGetObjectMetric - unable to get metric
  hits: Thing on object-unknown web/unable to fetch metrics from custom metrics API:
  unable to map kind Thing.example.test to resource: no matches for kind "Thing" in
  group "example.test"'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 1), first error is: failed to get object metric value: unable
  to get metric hits: Thing on object-unknown web/unable to fetch metrics from custom
  metrics API: unable to map kind Thing.example.test to resource: no matches for kind
  "Thing" in group "example.test"'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":[{"type":""}]}'
one-fails-down:
- replicas 2, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetExternalMetric - the HPA was unable to compute the
  replica count: unable to get external metric one-fails-down/backlog/nil: no metrics
  returned from external metrics API'
- 'horizontal-pod-autoscaler Warning FailedGetExternalMetric - unable to get external
  metric one-fails-down/backlog/nil: no metrics returned from external metrics API'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 2), first error is: failed to get backlog external metric value:
  failed to get backlog external metric: unable to get external metric one-fails-down/backlog/nil:
  no metrics returned from external metrics API'
- '{"currentReplicas":2,"desiredReplicas":0,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"10m","averageUtilization":10}}},{"type":""}]}'
one-fails-up:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Warning FailedGetExternalMetric - unable to get external
  metric one-fails-up/backlog/nil: no metrics returned from external metrics API'
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":2,"desiredReplicas":3,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"120m","averageUtilization":120}}},{"type":""}]}'
past-tolerance:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":2,"desiredReplicas":3,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"89m","averageUtilization":89}}}]}'
pending-damps-up:
- replicas 4, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 4
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 4; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":3,"desiredReplicas":4,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"300m","averageUtilization":300}}}]}'
pending-down:
- replicas 1, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 1
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 1; reason: All metrics
  below target'
- '{"currentReplicas":3,"desiredReplicas":1,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"10m","averageUtilization":10}}}]}'
pods:
- replicas 6, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 6
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from pods metric requests
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 6; reason: pods
  metric requests above target'
- '{"currentReplicas":3,"desiredReplicas":6,"currentMetrics":[{"type":"Pods","pods":{"metric":{"name":"requests","selector":{"matchLabels":{"verb":"GET"}}},"current":{"averageValue":"27750m"}}}]}'
pods-absent:
- replicas 1, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- 'ScalingActive=False FailedGetPodsMetric - the HPA was unable to compute the replica
  count: unable to get metric requests: no metrics returned from custom metrics API'
- 'horizontal-pod-autoscaler Warning FailedGetPodsMetric - unable to get metric requests:
  no metrics returned from custom metrics API'
- 'horizontal-pod-autoscaler Warning FailedComputeMetricsReplicas - invalid metrics
  (1 invalid out of 1), first error is: failed to get pods metric value: unable to
  get metric requests: no metrics returned from custom metrics API'
- '{"currentReplicas":1,"desiredReplicas":0,"currentMetrics":[{"type":""}]}'
scaled-to-zero:
- replicas 0, lastScaleTime false
- AbleToScale=True SucceededGetScale - the HPA controller was able to get the target's
  current scale
- ScalingActive=False ScalingDisabled - scaling is disabled since the replica count
  of the target is zero
- '{"desiredReplicas":0,"currentMetrics":null}'
sidecar:
- replicas 2, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 2
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 2; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":1,"desiredReplicas":2,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"300m","averageUtilization":150}}}]}'
surging:
- replicas 2, lastScaleTime false
- AbleToScale=True ReadyForNewScale - recommended size matches current size
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- '{"currentReplicas":2,"desiredReplicas":2,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"60m","averageUtilization":60}}}]}'
target-absent:
- replicas 0, lastScaleTime false
- 'AbleToScale=False FailedGetScale - the HPA controller was unable to get the target''s
  current scale: deployments/scale.apps "other" not found'
- horizontal-pod-autoscaler Warning FailedGetScale - deployments/scale.apps "other"
  not found
- '{"desiredReplicas":0,"currentMetrics":null}'
target-unknown:
- replicas 0, lastScaleTime false
- 'AbleToScale=False FailedGetScale - the HPA controller was unable to get the target''s
  current scale: no matches for kind "Deployment" in group ""'
- horizontal-pod-autoscaler Warning FailedGetScale - no matches for kind "Deployment"
  in group ""
- '{"desiredReplicas":0,"currentMetrics":null}'
target-unscalable:
- replicas 0, lastScaleTime false
- 'AbleToScale=False FailedGetScale - the HPA controller was unable to get the target''s
  current scale: the server could not find the requested resource'
- horizontal-pod-autoscaler Warning FailedGetScale - the server could not find the
  requested resource
- '{"desiredReplicas":0,"currentMetrics":null}'
tolerated-above:
- replicas 2, lastScaleTime false
- AbleToScale=True ReadyForNewScale - recommended size matches current size
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- '{"currentReplicas":2,"desiredReplicas":2,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"87m","averageUtilization":87}}}]}'
tolerated-below:
- replicas 12, lastScaleTime false
- AbleToScale=True ReadyForNewScale - recommended size matches current size
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- '{"currentReplicas":12,"desiredReplicas":12,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"73m","averageUtilization":73}}}]}'
too-few:
- replicas 2, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 2
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True TooFewReplicas - the desired replica count is less than the
  minimum replica count
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 2; reason: All metrics
  below target'
- '{"currentReplicas":3,"desiredReplicas":2,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"1m","averageUtilization":1}}}]}'
too-many:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True TooManyReplicas - the desired replica count is more than the
  maximum replica count
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":2,"desiredReplicas":3,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"900m","averageUtilization":900}}}]}'
up:
- replicas 5, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 5
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 5; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":3,"desiredReplicas":5,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"130m","averageUtilization":130}}}]}'
up-by-least:
- replicas 4, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 4
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True ScaleUpLimit - the desired replica count is increasing faster
  than the maximum scale rate
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 4; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":3,"desiredReplicas":4,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"900m","averageUtilization":900}}}]}'
up-by-percent:
- replicas 5, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 5
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True ScaleUpLimit - the desired replica count is increasing faster
  than the maximum scale rate
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 5; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":3,"desiredReplicas":5,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"900m","averageUtilization":900}}}]}'
up-disabled:
- replicas 1, lastScaleTime false
- AbleToScale=True ReadyForNewScale - recommended size matches current size
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True ScaleUpLimit - the desired replica count is increasing faster
  than the maximum scale rate
- '{"currentReplicas":1,"desiredReplicas":1,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"900m","averageUtilization":900}}}]}'
up-stabilized:
- replicas 1, lastScaleTime false
- AbleToScale=True ScaleUpStabilized - recent recommendations were lower than current
  one, applying the lowest recent recommendation
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- '{"currentReplicas":1,"desiredReplicas":1,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"900m","averageUtilization":900}}}]}'
up-to-max:
- replicas 3, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 3
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=True TooManyReplicas - the desired replica count is more than the
  maximum replica count
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 3; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":1,"desiredReplicas":3,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"900m","averageUtilization":900}}}]}'
young:
- replicas 4, lastScaleTime true
- AbleToScale=True SucceededRescale - the HPA controller was able to update the target
  scale to 4
- ScalingActive=True ValidMetricFound - the HPA was able to successfully calculate
  a replica count from cpu resource utilization (percentage of request)
- ScalingLimited=False DesiredWithinRange - the desired count is within the acceptable
  range
- 'horizontal-pod-autoscaler Normal SuccessfulRescale - New size: 4; reason: cpu resource
  utilization (percentage of request) above target'
- '{"currentReplicas":2,"desiredReplicas":4,"currentMetrics":[{"type":"Resource","resource":{"name":"cpu","current":{"averageValue":"150m","averageUtilization":150}}}]}'
