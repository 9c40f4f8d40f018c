# The schemas of the built-in providers' kinds. A template's follows from its machine's.
cluster:
  description: The infrastructure of one Cluster.
  type: object
  properties:
    apiVersion: {type: string}
    kind: {type: string}
    metadata: {type: object}
    spec:
      type: object
      properties:
        controlPlaneEndpoint:
          description: Where the cluster's API is served. The provider fills it in.
          type: object
          properties:
            host: {type: string}
            port: {type: integer, format: int32}
    status:
      type: object
      properties:
        ready: {type: boolean}
        initialization: &initialization
          type: object
          properties:
            provisioned: {type: boolean}
        sharedStore: {description: Whether the cluster's objects outlive a control plane machine., type: boolean}
        conditions: &conditions
          type: array
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [type]
          items:
            type: object
            required: [type, status]
            properties:
              type: {type: string}
              status: {type: string, enum: ["True", "False", Unknown]}
              reason: {type: string}
              message: {type: string}
              observedGeneration: {type: integer, format: int64}
              lastTransitionTime: {type: string, format: date-time}
machine:
  description: The infrastructure of one Machine.
  type: object
  properties:
    apiVersion: {type: string}
    kind: {type: string}
    metadata: {type: object}
    status:
      type: object
      properties:
        ready: {type: boolean}
        initialization: *initialization
        conditions: *conditions
        addresses:
          type: array
          items:
            type: object
            properties:
              type: {type: string}
              address: {type: string}
machineSpecs:
  Simulated:
    type: object
    properties:
      providerID: &providerID {description: The provider fills it in., type: string}
      capacity:
        description: Overrides or adds to the node's resources.
        type: object
        additionalProperties:
          x-kubernetes-int-or-string: true
          anyOf: [{type: integer}, {type: string}]
          pattern: '^[0-9]+(\.[0-9]+)?(m|[kMGTPE]|[KMGTPE]i)?$'
  Local:
    type: object
    properties:
      providerID: *providerID
      imageArchives:
        description: Image archives on the management cluster's host, which are loaded before the machine starts.
        type: array
        items: {type: string, pattern: ^/}
