package release

var kubernetes132 = minorVersion{
	minor: 32, patch: 3,
	gates: gates132, graduated: graduated132,
	extraGates: []string{
		"ComponentFlagz", "ComponentStatusz", "DynamicResourceAllocation", "InPlacePodVerticalScaling",
		"KubeletFineGrainedAuthz", "PodLevelResources", "PodLogsQuerySplitStreams", "SchedulerAsyncPreemption",
	},
	earlyGates: []Gate{{Name: "StorageCapacityScoring", Stage: Alpha}},
	resources:  resources132, laterFields: laterFields132,
	extraAPIs: map[string]string{
		"resource.k8s.io/v1alpha3": "DynamicResourceAllocation",
		"resource.k8s.io/v1beta1":  "DynamicResourceAllocation",
	},
	gatedRoutes: map[string]string{
		"clustertrustbundles.certificates.k8s.io": "ClusterTrustBundle",
		"pods/resize": "InPlacePodVerticalScaling",
		"storageversionmigrations.storagemigration.k8s.io": "StorageVersionMigrator",
	},
}

var resources132 = map[string][]string{
	"admissionregistration.k8s.io/v1": {
		"mutatingwebhookconfigurations", "validatingadmissionpolicies", "validatingadmissionpolicybindings",
		"validatingwebhookconfigurations",
	},
	"admissionregistration.k8s.io/v1alpha1": {"mutatingadmissionpolicies", "mutatingadmissionpolicybindings"},
	"admissionregistration.k8s.io/v1beta1":  {"validatingadmissionpolicies", "validatingadmissionpolicybindings"},
	"apiextensions.k8s.io/v1":               {"customresourcedefinitions"},
	"apiregistration.k8s.io/v1":             {"apiservices"},
	"apps/v1":                               {"controllerrevisions", "daemonsets", "deployments", "replicasets", "statefulsets"},
	"authentication.k8s.io/v1":              {"selfsubjectreviews", "tokenreviews"},
	"authentication.k8s.io/v1beta1":         {"selfsubjectreviews"},
	"authorization.k8s.io/v1": {
		"localsubjectaccessreviews", "selfsubjectaccessreviews", "selfsubjectrulesreviews", "subjectaccessreviews",
	},
	"autoscaling/v1":                     {"horizontalpodautoscalers"},
	"autoscaling/v2":                     {"horizontalpodautoscalers"},
	"batch/v1":                           {"cronjobs", "jobs"},
	"certificates.k8s.io/v1":             {"certificatesigningrequests"},
	"certificates.k8s.io/v1alpha1":       {"clustertrustbundles"},
	"coordination.k8s.io/v1":             {"leases"},
	"coordination.k8s.io/v1alpha2":       {"leasecandidates"},
	"discovery.k8s.io/v1":                {"endpointslices"},
	"events.k8s.io/v1":                   {"events"},
	"flowcontrol.apiserver.k8s.io/v1":    {"flowschemas", "prioritylevelconfigurations"},
	"internal.apiserver.k8s.io/v1alpha1": {"storageversions"},
	"networking.k8s.io/v1":               {"ingressclasses", "ingresses", "networkpolicies"},
	"networking.k8s.io/v1beta1":          {"ipaddresses", "servicecidrs"},
	"node.k8s.io/v1":                     {"runtimeclasses"},
	"policy/v1":                          {"poddisruptionbudgets"},
	"rbac.authorization.k8s.io/v1":       {"clusterrolebindings", "clusterroles", "rolebindings", "roles"},
	"resource.k8s.io/v1alpha3":           {"deviceclasses", "resourceclaims", "resourceclaimtemplates", "resourceslices"},
	"resource.k8s.io/v1beta1":            {"deviceclasses", "resourceclaims", "resourceclaimtemplates", "resourceslices"},
	"scheduling.k8s.io/v1":               {"priorityclasses"},
	"storage.k8s.io/v1":                  {"csidrivers", "csinodes", "csistoragecapacities", "storageclasses", "volumeattachments"},
	"storage.k8s.io/v1alpha1":            {"volumeattributesclasses"},
	"storage.k8s.io/v1beta1":             {"volumeattributesclasses"},
	"storagemigration.k8s.io/v1alpha1":   {"storageversionmigrations"},
	"v1": {
		"bindings", "componentstatuses", "configmaps", "endpoints", "events", "limitranges", "namespaces", "nodes",
		"persistentvolumeclaims", "persistentvolumes", "pods", "podtemplates", "replicationcontrollers",
		"resourcequotas", "secrets", "serviceaccounts", "services",
	},
}
