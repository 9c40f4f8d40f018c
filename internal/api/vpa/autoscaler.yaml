description: A VerticalPodAutoscaler measures the pods of a workload, and sets their CPU and memory requests to match.
type: object
required: [spec]
properties:
  apiVersion: {type: string}
  kind: {type: string}
  metadata: {type: object}
  spec:
    description: What to size, and how.
    type: object
    required: [targetRef]
    properties:
      targetRef:
        description: The topmost controller of the pods. It is a built-in workload, or has a scale subresource.
        type: object
        required: [kind, name]
        x-kubernetes-map-type: atomic
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          name: {type: string}
      updatePolicy:
        description: How recommendations reach pods. If it is left out, the mode is Auto.
        type: object
        properties:
          updateMode:
            description: >-
              Off only recommends. Initial sizes new pods. Recreate and Auto also evict pods of the wrong size.
              InPlace resizes them instead, and InPlaceOrRecreate evicts those that cannot be resized.
            type: string
            enum: ["Off", Initial, Recreate, InPlaceOrRecreate, InPlace, Auto]
          minReplicas:
            description: No pod is evicted or restarted while its controller has fewer pods than this. The default is 2.
            type: integer
            format: int32
          evictAfterOOMSeconds:
            description: A container that runs out of memory within this time of its start gets more at once. The default is 600.
            type: integer
            format: int32
            minimum: 1
          evictionRequirements:
            description: A pod is evicted only if all of these are met. One is met if any of its resources would change as it says.
            type: array
            items:
              type: object
              required: [changeRequirement, resources]
              properties:
                changeRequirement: {type: string, enum: [TargetHigherThanRequests, TargetLowerThanRequests]}
                resources: {type: array, items: {type: string}}
      resourcePolicy:
        description: Bounds on what is recommended and changed.
        type: object
        properties:
          containerPolicies:
            description: At most one policy applies to a container.
            type: array
            items:
              type: object
              properties:
                containerName:
                  description: The container, or * for all that no other policy names.
                  type: string
                mode:
                  description: Off leaves the container alone.
                  type: string
                  enum: [Auto, "Off"]
                minAllowed:
                  description: The least that is recommended.
                  type: object
                  additionalProperties: &quantity
                    anyOf: [{type: integer}, {type: string}]
                    pattern: '^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$'
                    x-kubernetes-int-or-string: true
                maxAllowed:
                  description: The most that is recommended.
                  type: object
                  additionalProperties: *quantity
                controlledResources:
                  description: Which of cpu and memory are sized. The default is both.
                  type: array
                  items: {type: string}
                controlledValues:
                  description: RequestsAndLimits, the default, keeps each limit in proportion to its request. RequestsOnly keeps limits as they are.
                  type: string
                  enum: [RequestsAndLimits, RequestsOnly]
                oomBumpUpRatio:
                  <<: *quantity
                  description: The factor by which memory grows after an OOM kill. The default is 1.2.
                oomMinBumpUp:
                  <<: *quantity
                  description: The least by which memory grows after an OOM kill. The default is 100Mi.
                memoryAggregationIntervalSeconds: {description: Not supported., type: integer, format: int32, minimum: 1}
                memoryAggregationIntervalCount: {description: Not supported., type: integer, format: int64, minimum: 1}
                startupBoost: &unsupported {description: Not supported., type: object, x-kubernetes-preserve-unknown-fields: true}
      recommenders:
        description: At most one. With a name other than default, another program writes the status, and it is applied as usual.
        type: array
        items:
          type: object
          required: [name]
          properties:
            name: {type: string}
      startupBoost: *unsupported
  status:
    description: What the recommender has found.
    type: object
    properties:
      observedGeneration: &generation {type: integer, format: int64, minimum: 0}
      conditions:
        description: RecommendationProvided, and while they hold, NoPodsMatched and ConfigUnsupported.
        type: array
        items:
          type: object
          required: [status, type]
          properties:
            type: {type: string}
            status: {type: string}
            reason: {type: string}
            message: {type: string}
            lastTransitionTime: {type: string, format: date-time}
            observedGeneration: *generation
      recommendation:
        description: The requests that the pods should have.
        type: object
        properties:
          containerRecommendations:
            type: array
            items:
              type: object
              required: [target]
              properties:
                containerName: {type: string}
                target: {description: What a pod is given., type: object, additionalProperties: *quantity}
                lowerBound: {description: A pod that requests less is updated., type: object, additionalProperties: *quantity}
                upperBound: {description: A pod that requests more is updated., type: object, additionalProperties: *quantity}
                uncappedTarget: {description: The target before minAllowed and maxAllowed., type: object, additionalProperties: *quantity}
