# Requests about what alpha gates turn on, sent in order. alphagates.json holds what Kubernetes 1.32.3 answered.

# Trust bundles

- name: create a bundle
  send: POST /apis/certificates.k8s.io/v1alpha1/clustertrustbundles
  body: {metadata: {name: "example.test:a:live"}, spec: {signerName: example.test/a, trustBundle: &anchor "-----BEGIN CERTIFICATE-----\nMIIBcTCCARegAwIBAgIUPG2haINCZ78kCRU6WrCMes2M6MQwCgYIKoZIzj0EAwIw\nDTELMAkGA1UEAwwCY2EwIBcNMjYxMjI1MDU1NDMzWhgPMjEyNjEyMDEwNTU0MzNa\nMA0xCzAJBgNVBAMMAmNhMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEBSGS7Edh\nYtPGBJTaZU1ahG07RAaxY0ZhhDuUIhhVkzgtpmZuKH+aQ639PauUZgKkDQABjPSk\nEQmHc9fTpHf4V6NTMFEwHQYDVR0OBBYEFEu2x76veQ1WAHSlQsMWJO4zkZGNMB8G\nA1UdIwQYMBaAFEu2x76veQ1WAHSlQsMWJO4zkZGNMA8GA1UdEwEB/wQFMAMBAf8w\nCgYIKoZIzj0EAwIDSAAwRQIhAO4o70s1dbQvi4D71FI61UW0Zj7JJvwSGy8vzu+t\nJaLLAiAXubULPYFZwmL4qs4D2aNph5grytFQxSwgCI2OB+S6lw==\n-----END CERTIFICATE-----\n"}}
  pick: [metadata]
- name: select bundles by signer
  send: TABLE /apis/certificates.k8s.io/v1alpha1/clustertrustbundles?fieldSelector=spec.signerName=example.test/a
  pick: [rows, "0", cells]
- name: a bundle is named for its signer
  send: POST /apis/certificates.k8s.io/v1alpha1/clustertrustbundles
  body: {metadata: {name: live}, spec: {signerName: example.test/a, trustBundle: *anchor}}
  pick: [details, causes]
- name: a bundle without a signer has no colon
  send: POST /apis/certificates.k8s.io/v1alpha1/clustertrustbundles
  body: {metadata: {name: "a:b"}, spec: {trustBundle: *anchor}}
  pick: [details, causes]
- name: a bundle needs an anchor
  send: POST /apis/certificates.k8s.io/v1alpha1/clustertrustbundles
  body: {metadata: {name: b}, spec: {}}
  pick: [details, causes]
- name: anchors are authorities
  send: POST /apis/certificates.k8s.io/v1alpha1/clustertrustbundles
  body: {metadata: {name: b}, spec: {trustBundle: "-----BEGIN CERTIFICATE-----\nMIIBbjCCARWgAwIBAgIUbgfou9YxNyulUxissZ8dJSSWIcIwCgYIKoZIzj0EAwIw\nDzENMAsGA1UEAwwEbGVhZjAgFw0yNjEyMjUwNTU0MzNaGA8yMTI2MTIwMTA1NTQz\nM1owDzENMAsGA1UEAwwEbGVhZjBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABFZq\nefe/elpow0Dg3saC+Gs6IbyiN5WueCHIKuFmUiOcEdZXkNaFullCW+utWnSCWmfv\nUajEWSuL4YVbieJFw52jTTBLMB0GA1UdDgQWBBQWAkkJf1/+0WS0RJ7K4FhVBGd6\nVTAfBgNVHSMEGDAWgBQWAkkJf1/+0WS0RJ7K4FhVBGd6VTAJBgNVHRMEAjAAMAoG\nCCqGSM49BAMCA0cAMEQCIASryyWyiYa1lI2lMfoYwQFc/l1zXKxAyR9zlhyj6n5q\nAiBiQJnamfuU+gXCSHsbcfoh6JcNcT5ru/azsLsdXfAzRw==\n-----END CERTIFICATE-----\n-----BEGIN KEY-----\n-----END KEY-----\n-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"}}
  pick: [details, causes]
- name: anchors are distinct
  send: POST /apis/certificates.k8s.io/v1alpha1/clustertrustbundles
  body: {metadata: {name: b}, spec: {trustBundle: "-----BEGIN CERTIFICATE-----\nMIIBcTCCARegAwIBAgIUPG2haINCZ78kCRU6WrCMes2M6MQwCgYIKoZIzj0EAwIw\nDTELMAkGA1UEAwwCY2EwIBcNMjYxMjI1MDU1NDMzWhgPMjEyNjEyMDEwNTU0MzNa\nMA0xCzAJBgNVBAMMAmNhMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEBSGS7Edh\nYtPGBJTaZU1ahG07RAaxY0ZhhDuUIhhVkzgtpmZuKH+aQ639PauUZgKkDQABjPSk\nEQmHc9fTpHf4V6NTMFEwHQYDVR0OBBYEFEu2x76veQ1WAHSlQsMWJO4zkZGNMB8G\nA1UdIwQYMBaAFEu2x76veQ1WAHSlQsMWJO4zkZGNMA8GA1UdEwEB/wQFMAMBAf8w\nCgYIKoZIzj0EAwIDSAAwRQIhAO4o70s1dbQvi4D71FI61UW0Zj7JJvwSGy8vzu+t\nJaLLAiAXubULPYFZwmL4qs4D2aNph5grytFQxSwgCI2OB+S6lw==\n-----END CERTIFICATE-----\n-----BEGIN CERTIFICATE-----\nMIIBcTCCARegAwIBAgIUPG2haINCZ78kCRU6WrCMes2M6MQwCgYIKoZIzj0EAwIw\nDTELMAkGA1UEAwwCY2EwIBcNMjYxMjI1MDU1NDMzWhgPMjEyNjEyMDEwNTU0MzNa\nMA0xCzAJBgNVBAMMAmNhMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEBSGS7Edh\nYtPGBJTaZU1ahG07RAaxY0ZhhDuUIhhVkzgtpmZuKH+aQ639PauUZgKkDQABjPSk\nEQmHc9fTpHf4V6NTMFEwHQYDVR0OBBYEFEu2x76veQ1WAHSlQsMWJO4zkZGNMB8G\nA1UdIwQYMBaAFEu2x76veQ1WAHSlQsMWJO4zkZGNMA8GA1UdEwEB/wQFMAMBAf8w\nCgYIKoZIzj0EAwIDSAAwRQIhAO4o70s1dbQvi4D71FI61UW0Zj7JJvwSGy8vzu+t\nJaLLAiAXubULPYFZwmL4qs4D2aNph5grytFQxSwgCI2OB+S6lw==\n-----END CERTIFICATE-----\n"}}
  pick: [details, causes]
- name: a signer is immutable
  send: PATCH /apis/certificates.k8s.io/v1alpha1/clustertrustbundles/example.test:a:live
  body: {spec: {signerName: example.test/b}}
  pick: [details, causes]

# Scaling to zero

- name: zero pods give no pod metrics
  send: POST /apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers
  body: {metadata: {name: z}, spec: {scaleTargetRef: {kind: D, name: d}, minReplicas: 0, maxReplicas: 1}}
  pick: [details, causes]
- name: scale to zero
  send: POST /apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers
  body: {metadata: {name: z}, spec: {scaleTargetRef: {kind: D, name: d}, minReplicas: 0, maxReplicas: 1, metrics: [{type: External, external: {metric: {name: m}, target: {type: Value, value: 1}}}]}}
  pick: [spec]

# Admin access and device status

- name: ask for admin access
  send: POST /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims
  body: {metadata: {name: c}, spec: {devices: {requests: [{name: a, deviceClassName: c, adminAccess: true}]}}}
  pick: [spec]
- name: report on a device
  send: PATCH /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c/status
  body: {status: {devices: [{driver: d.test, pool: p, device: d, data: {a: b}, networkData: {ips: [10.0.0.1/24]}}], allocation: {devices: {results: [{request: a, driver: d.test, pool: p, device: d, adminAccess: true}]}}}}
  pick: [status]
- name: a report needs an allocation
  send: JSONPATCH /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c/status
  body: [{op: replace, path: /status/devices/0/device, value: e}]
  pick: [details, causes, "0", field]
- name: reported data is an object
  send: JSONPATCH /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c/status
  body: [{op: replace, path: /status/devices/0/data, value: 1}]
  pick: [details, causes]
- name: reported addresses are distinct
  send: JSONPATCH /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c/status
  body: [{op: add, path: /status/devices/0/networkData/ips/-, value: 10.0.0.1/24}]
  pick: [details, causes]
- name: deallocate a reported device
  send: PATCH /apis/resource.k8s.io/v1beta1/namespaces/default/resourceclaims/c/status
  body: {status: {allocation: null}}
  pick: [status]
