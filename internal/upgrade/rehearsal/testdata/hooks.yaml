apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Cluster
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: HOOK}}
  versions:
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: stored-widget}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.aggregated.example.com}
spec: {group: aggregated.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: default, name: none}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: everything}
webhooks:
- name: all.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig: HOOK
  rules: [{operations: ["*"], apiGroups: ["", example.com, rbac.authorization.k8s.io], apiVersions: ["*"], resources: [configmaps, widgets, clusterroles, rolebindings]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: everything}
webhooks:
- name: all.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig: HOOK
  rules: [{operations: ["*"], apiGroups: ["", example.com, rbac.authorization.k8s.io], apiVersions: ["*"], resources: [configmaps, widgets, clusterroles, rolebindings]}]
