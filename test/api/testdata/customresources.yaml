# Requests about custom resources, sent in order. customresources.json holds what Kubernetes 1.32.3 answered.
# In a path, CRD stands for the definitions' collection and G for /apis/shop.example.com.
# `pick` narrows an answer; `until` repeats a request until the answer matches that pattern.

# Definitions

- name: create a definition
  send: POST CRD
  body:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: widgets.shop.example.com}
    spec:
      group: shop.example.com
      scope: Namespaced
      names: {plural: widgets, kind: Widget, shortNames: [wd], categories: [shop]}
      versions:
      - name: v1beta1
        served: true
        storage: false
        deprecated: true
        schema:
          openAPIV3Schema:
            type: object
            properties:
              spec: {type: object, properties: {size: {type: integer}, legacy: {type: string, default: old}}}
      - name: v1
        served: true
        storage: true
        selectableFields: [{jsonPath: .spec.colour}, {jsonPath: .spec.size}]
        additionalPrinterColumns:
        - {name: Colour, type: string, jsonPath: .spec.colour}
        - {name: Size, type: integer, jsonPath: .spec.size, priority: 1, description: How big}
        - {name: Weight, type: number, jsonPath: .spec.size}
        - {name: Tags, type: string, jsonPath: .spec.tags}
        - {name: Port, type: string, jsonPath: '.spec.ports[?(@.name=="web")].port'}
        - {name: Due, type: date, jsonPath: .spec.colour}
        - {name: Wrong, type: boolean, jsonPath: .spec.size}
        subresources:
          status: {}
          scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
        schema:
          openAPIV3Schema:
            type: object
            description: A widget.
            x-kubernetes-validations: [{rule: "self.metadata.name != 'banned'"}]
            properties:
              spec:
                type: object
                required: [size]
                x-kubernetes-validations:
                - {rule: "!has(self.replicas) || self.replicas <= self.size", messageExpression: "'at most %d'.format([self.size])"}
                - {rule: "self.size != 13", message: unlucky, fieldPath: .size, reason: FieldValueForbidden}
                - {rule: "self.size != 14", message: nearly unlucky, fieldPath: .size}
                properties:
                  size: {type: integer, minimum: 1, maximum: 100}
                  replicas: {type: integer}
                  colour: {type: string, default: red, enum: [red, blue]}
                  serial: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]}
                  note: {type: string, nullable: true, maxLength: 20}
                  address: {type: string, format: ipv4}
                  label: {type: string, format: k8s-short-name}
                  target: {x-kubernetes-int-or-string: true}
                  tags:
                    type: array
                    maxItems: 5
                    items: {type: string, maxLength: 10}
                    x-kubernetes-list-type: set
                    x-kubernetes-validations: [{rule: "!('bad' in self)"}]
                  ports:
                    type: array
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [name]
                    items: {type: object, required: [name], properties: {name: {type: string}, port: {type: integer, default: 80}}}
                  limits: {type: object, additionalProperties: {type: integer, x-kubernetes-validations: [{rule: self > 0}]}}
                  extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              status:
                type: object
                properties: {replicas: {type: integer}, selector: {type: string}, phase: {type: string, enum: [Ready]}}
  pick: [status]
- {name: it is established, send: GET CRD/widgets.shop.example.com, until: InitialNamesAccepted}
- {name: group discovery, send: GET G, until: v1beta1}
- {name: version discovery, send: GET G/v1, until: widgets}
- {name: OpenAPI v3, send: GET /openapi/v3/apis/shop.example.com/v1, until: WidgetList, pick: [components, schemas, com.example.shop.v1.Widget]}
- {name: OpenAPI v3 list, send: GET /openapi/v3/apis/shop.example.com/v1, pick: [components, schemas, com.example.shop.v1.WidgetList]}
- {name: OpenAPI v2, send: GET /openapi/v2, until: com.example.shop.v1.Widget, pick: [definitions, com.example.shop.v1.Widget]}
- name: OpenAPI patch types
  send: GET /openapi/v3/apis/shop.example.com/v1
  pick: [paths, "/apis/shop.example.com/v1/namespaces/{namespace}/widgets/{name}", patch, requestBody]

- name: refuse a wrong name and a missing schema
  send: POST CRD
  body:
    metadata: {name: wrong}
    spec: {group: shop.example.com, scope: Cluster, names: {plural: as, kind: A}, versions: [{name: v1, served: true, storage: true}]}
- name: refuse CEL of a later release
  send: POST CRD
  pick: [details, causes, "0", field]
  body:
    metadata: {name: as.shop.example.com}
    spec:
      group: shop.example.com
      scope: Cluster
      names: {plural: as, kind: A}
      versions:
      - name: v1
        served: true
        storage: true
        schema: {openAPIV3Schema: {type: object, properties: {v: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: isSemver(self)}]}}}}
- name: refuse CEL that the release before lacks
  send: POST CRD
  pick: [details, causes, "0", field]
  body:
    metadata: {name: as.shop.example.com}
    spec:
      group: shop.example.com
      scope: Cluster
      names: {plural: as, kind: A}
      versions:
      - name: v1
        served: true
        storage: true
        schema: {openAPIV3Schema: {type: object, x-kubernetes-validations: [{rule: "[1].all(i, v, v > i)"}]}}
- name: refuse a protected group
  send: POST CRD
  body:
    metadata: {name: as.shop.k8s.io}
    spec:
      group: shop.k8s.io
      scope: Cluster
      names: {plural: as, kind: A}
      versions: &open [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
- name: accept a protected group that says it is unapproved
  send: POST CRD
  pick: [status]
  body:
    metadata: {name: as.shop.k8s.io, annotations: {api-approved.kubernetes.io: unapproved experiment}}
    spec: {group: shop.k8s.io, scope: Cluster, names: {plural: as, kind: A}, versions: *open}
- {name: its approval shows, send: GET CRD/as.shop.k8s.io, until: "(?s)Unapproved.*InitialNames|InitialNames.*Unapproved", pick: [status]}
- {name: OpenAPI v2 of an open schema, send: GET /openapi/v2, until: io.k8s.shop.v1.A, pick: [definitions, io.k8s.shop.v1.A]}
- {name: refuse a new scope, send: PATCH CRD/widgets.shop.example.com, body: {spec: {scope: Cluster}}}
- {name: refuse to drop a stored version, send: JSONPATCH CRD/as.shop.k8s.io, body: [{op: replace, path: /spec/versions/0/name, value: v2}]}

# Pruning, defaults and validation

- name: create an object
  send: POST G/v1/namespaces/default/widgets
  body:
    apiVersion: shop.example.com/v1
    kind: Widget
    metadata: {name: a, bogus: 1, finalizers: [plain]}
    unknown: 1
    spec:
      size: 5
      serial: s1
      note: null
      address: null
      label: Not_Checked_Yet
      other: 1
      tags: [one, two]
      ports: [{name: web, other: 1}]
      extra: {anything: {goes: true}}
      template: {apiVersion: v1, kind: Pod, metadata: {name: p, bogus: 1}, spec: {free: 1}}
    status: {phase: Ready}
- name: refuse unknown fields when strict
  send: POST G/v1/namespaces/default/widgets?fieldValidation=Strict
  body: {apiVersion: shop.example.com/v1, kind: Widget, metadata: {name: b}, spec: {size: 1, other: 1}}
- name: refuse another kind
  pick: [details, causes]
  send: POST G/v1/namespaces/default/widgets
  body: {apiVersion: shop.example.com/v1, kind: Gadget, metadata: {name: b}, spec: {size: 1}}
- name: refuse malformed metadata
  send: POST G/v1/namespaces/default/widgets
  body: {apiVersion: shop.example.com/v1, kind: Widget, metadata: {name: b, labels: 1}, spec: {size: 1}}
- name: refuse a missing field, and check no rules
  send: POST G/v1/namespaces/default/widgets
  body: {apiVersion: shop.example.com/v1, kind: Widget, metadata: {name: b}, spec: {}}
- name: refuse a rule on the root
  send: POST G/v1/namespaces/default/widgets
  body: {apiVersion: shop.example.com/v1, kind: Widget, metadata: {name: banned}, spec: {size: 1}}
- {name: refuse a wrong type, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {note: 1}}}
- {name: refuse a value out of range, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {size: 101}}}
- {name: refuse a value outside an enum, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {colour: green}}}
- {name: refuse a bad format, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {address: x}}}
- {name: refuse a long string, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {note: this is far too long a note}}}
- {name: refuse a repeat in a set, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {tags: [one, one]}}}
- {name: refuse a repeated key, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {ports: [{name: a}, {name: a}]}}}
- {name: refuse an embedded object with no kind, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {template: {kind: null}}}}
- {name: refuse negative replicas, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {replicas: -1}}}
- {name: a message expression, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {replicas: 6}}}
- {name: a rule with a reason, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {size: 13}}}
- {name: a rule with a field path, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {size: 14}}}
- {name: a rule on a list, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {tags: [bad]}}}
- {name: a rule on map values, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {limits: {cpu: 0}}}}
- {name: a transition rule, send: PATCH G/v1/namespaces/default/widgets/a, body: {spec: {serial: s2}}}
- name: refuse an update with no version
  pick: [details, causes, "0", field]
  send: PUT G/v1/namespaces/default/widgets/a
  body: {apiVersion: shop.example.com/v1, kind: Widget, metadata: {name: a}, spec: {size: 1}}

# Subresources, tables and selectors

- {name: the main route ignores status, send: PATCH G/v1/namespaces/default/widgets/a, body: {metadata: {labels: {a: b}}, status: {replicas: 9}}}
- name: the status route ignores the rest
  send: PATCH G/v1/namespaces/default/widgets/a/status
  body: {metadata: {labels: {a: c}}, spec: {size: 9}, status: {replicas: 2, selector: a=b}}
- {name: refuse a bad status, send: PATCH G/v1/namespaces/default/widgets/a/status, body: {status: {phase: Odd}}}
- {name: no scale without replicas, send: GET G/v1/namespaces/default/widgets/a/scale}
- {name: scale, send: PATCH G/v1/namespaces/default/widgets/a/scale, body: {spec: {replicas: 3}}}
- {name: scale obeys the rules, send: PATCH G/v1/namespaces/default/widgets/a/scale, body: {spec: {replicas: 30}}}
- {name: scale moved the generation, send: GET G/v1/namespaces/default/widgets/a, pick: [metadata]}
- {name: a table, send: "TABLE G/v1/namespaces/default/widgets?includeObject=None"}
- {name: the default columns, send: TABLE G/v1beta1/namespaces/default/widgets, pick: [columnDefinitions]}
- {name: select by fields, send: "GET G/v1/widgets?fieldSelector=spec.colour=red,spec.size=5", pick: [items, "0", metadata, name]}
- {name: select nothing, send: "GET G/v1/widgets?fieldSelector=spec.colour=blue"}
- {name: refuse another selector, send: "GET G/v1/widgets?fieldSelector=spec.serial=s1"}

# Server-side apply and versions

- name: apply
  send: APPLY G/v1/namespaces/default/widgets/c?fieldManager=one
  body: {apiVersion: shop.example.com/v1, kind: Widget, metadata: {name: c}, spec: {size: 50, ports: [{name: a}], tags: [one]}}
- name: a second manager merges lists
  send: APPLY G/v1/namespaces/default/widgets/c?fieldManager=two
  body: {apiVersion: shop.example.com/v1, kind: Widget, metadata: {name: c, labels: {a: b}}, spec: {ports: [{name: b}], tags: [two], note: null}}
- name: a conflict across versions
  send: APPLY G/v1beta1/namespaces/default/widgets/c?fieldManager=three
  body: {apiVersion: shop.example.com/v1beta1, kind: Widget, metadata: {name: c}, spec: {size: 3}}
- name: apply refuses an unknown field
  send: APPLY G/v1/namespaces/default/widgets/c?fieldManager=two
  body: {apiVersion: shop.example.com/v1, kind: Widget, metadata: {name: c}, spec: {other: 1}}
- {name: read in the other version, send: GET G/v1beta1/namespaces/default/widgets/c, pick: [spec]}
- name: create in the other version
  send: POST G/v1beta1/namespaces/default/widgets
  body: {apiVersion: shop.example.com/v1beta1, kind: Widget, metadata: {name: d}, spec: {size: 1}}
- {name: it has the stored version's defaults, send: GET G/v1/namespaces/default/widgets/d}

# A schema that changes

- name: tighten the schema and add a default
  send: JSONPATCH CRD/widgets.shop.example.com
  pick: [metadata, generation]
  body:
  - {op: replace, path: /spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/size/maximum, value: 10}
  - {op: add, path: /spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/tags/x-kubernetes-validations/-, value: {rule: size(self) < 2}}
  - {op: add, path: /spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/finish, value: {type: string, default: matte}}
  - {op: remove, path: /spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/ports}
- {name: reads follow the new schema, send: GET G/v1/namespaces/default/widgets/c, until: matte, pick: [spec]}
- {name: unchanged errors are forgiven, send: PATCH G/v1/namespaces/default/widgets/c, body: {spec: {colour: blue}}, pick: [spec]}
- {name: changed errors are not, send: PATCH G/v1/namespaces/default/widgets/c, body: {spec: {size: 49}}}
- name: change the storage version
  send: JSONPATCH CRD/widgets.shop.example.com
  pick: [status, storedVersions]
  body: [{op: replace, path: /spec/versions/0/storage, value: true}, {op: replace, path: /spec/versions/1/storage, value: false}]
- {name: finish a migration, send: PATCH CRD/widgets.shop.example.com/status, body: {status: {storedVersions: [v1beta1]}}, pick: [status, storedVersions]}

# Naming conflicts and deletion

- name: ask for a name that is taken
  send: POST CRD
  pick: [metadata, name]
  body:
    metadata: {name: gadgets.shop.example.com}
    spec: {group: shop.example.com, scope: Cluster, names: {plural: gadgets, kind: Gadget, shortNames: [gd, wd, widget]}, versions: *open}
- {name: it waits, send: GET CRD/gadgets.shop.example.com, until: NotAccepted, pick: [status]}
- {name: it is not served, send: GET G/v1/gadgets, pick: [nothing]}
- {name: delete the first, send: DELETE CRD/widgets.shop.example.com, pick: [metadata, finalizers]}
- {name: a finalizer holds it, send: GET CRD/widgets.shop.example.com, until: InstanceDeletionInProgress, pick: [status]}
- {name: the other objects go, send: GET G/v1/namespaces/default/widgets/d, until: NotFound}
- name: refuse a create meanwhile
  send: POST G/v1/namespaces/default/widgets
  body: {apiVersion: shop.example.com/v1, kind: Widget, metadata: {name: e}, spec: {size: 1}}
- {name: release the last object, send: PATCH G/v1/namespaces/default/widgets/a, body: {metadata: {finalizers: null}}, pick: [metadata, name]}
- {name: the definition goes, send: GET CRD/widgets.shop.example.com, until: NotFound}
- {name: the second gets the names, send: GET CRD/gadgets.shop.example.com, until: InitialNamesAccepted, pick: [status]}
- {name: the second is served, send: GET G/v1/gadgets}
- {name: the first is not, send: GET G/v1/widgets, pick: [nothing]}
