description: A VerticalPodAutoscalerCheckpoint keeps the measured usage of one container across a restart of the recommender.
type: object
properties:
  apiVersion: {type: string}
  kind: {type: string}
  metadata: {type: object}
  spec:
    description: Whose usage this is.
    type: object
    properties:
      vpaObjectName: {type: string}
      containerName: {type: string}
  status:
    description: The usage so far.
    type: object
    properties:
      version: {description: The layout of the buckets., type: string}
      lastUpdateTime: &time {type: string, format: date-time, nullable: true}
      firstSampleStart: *time
      lastSampleStart: *time
      totalSamplesCount: {type: integer}
      cpuHistogram: &histogram
        type: object
        properties:
          referenceTimestamp: *time
          totalWeight: {description: The weight of all samples at the reference time., type: number}
          bucketWeights: {description: "Each bucket's share, by its number.", type: object, x-kubernetes-preserve-unknown-fields: true}
      memoryHistogram: *histogram
