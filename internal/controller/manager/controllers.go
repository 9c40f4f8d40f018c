package manager

import (
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/deployment"
	"github.com/pinnace-k8s/pinnace/internal/controller/garbagecollector"
	"github.com/pinnace-k8s/pinnace/internal/controller/namespace"
	"github.com/pinnace-k8s/pinnace/internal/controller/nodelifecycle"
	"github.com/pinnace-k8s/pinnace/internal/controller/replicaset"
	"github.com/pinnace-k8s/pinnace/internal/controller/rootca"
	"github.com/pinnace-k8s/pinnace/internal/controller/serviceaccount"
)

// controllers are the built-in controllers.
var controllers = []controller.Definition{
	serviceaccount.Definition,
	rootca.Definition,
	nodelifecycle.Definition,
	namespace.Definition,
	garbagecollector.Definition,
	deployment.Definition,
	replicaset.Definition,
	replicaset.ReplicationControllerDefinition,
}

// lacking are the controllers of Kubernetes that Pinnace does not have, each with its older name, if any.
var lacking = []controller.Definition{
	{Name: "bootstrap-signer-controller", Aliases: []string{"bootstrapsigner"}},
	{Name: "certificatesigningrequest-approving-controller", Aliases: []string{"csrapproving"}},
	{Name: "certificatesigningrequest-cleaner-controller", Aliases: []string{"csrcleaner"}},
	{Name: "certificatesigningrequest-signing-controller", Aliases: []string{"csrsigning"}},
	{Name: "cloud-node-lifecycle-controller", Aliases: []string{"cloud-node-lifecycle"}},
	{Name: "clusterrole-aggregation-controller", Aliases: []string{"clusterrole-aggregation"}},
	{Name: "cronjob-controller", Aliases: []string{"cronjob"}},
	{Name: "daemonset-controller", Aliases: []string{"daemonset"}},
	{Name: "disruption-controller", Aliases: []string{"disruption"}},
	{Name: "endpoints-controller", Aliases: []string{"endpoint"}},
	{Name: "endpointslice-controller", Aliases: []string{"endpointslice"}},
	{Name: "endpointslice-mirroring-controller", Aliases: []string{"endpointslicemirroring"}},
	{Name: "ephemeral-volume-controller", Aliases: []string{"ephemeral-volume"}},
	{Name: "horizontal-pod-autoscaler-controller", Aliases: []string{"horizontalpodautoscaling"}},
	{Name: "job-controller", Aliases: []string{"job"}},
	{Name: "kube-apiserver-serving-clustertrustbundle-publisher-controller"},
	{Name: "legacy-serviceaccount-token-cleaner-controller", Aliases: []string{"legacy-service-account-token-cleaner"}},
	{Name: "node-ipam-controller", Aliases: []string{"nodeipam"}},
	{Name: "node-route-controller", Aliases: []string{"route"}},
	{Name: "persistentvolume-attach-detach-controller", Aliases: []string{"attachdetach"}},
	{Name: "persistentvolume-binder-controller", Aliases: []string{"persistentvolume-binder"}},
	{Name: "persistentvolume-expander-controller", Aliases: []string{"persistentvolume-expander"}},
	{Name: "persistentvolume-protection-controller", Aliases: []string{"pv-protection"}},
	{Name: "persistentvolumeclaim-protection-controller", Aliases: []string{"pvc-protection"}},
	{Name: "pod-garbage-collector-controller", Aliases: []string{"podgc"}},
	{Name: "resourceclaim-controller", Aliases: []string{"resource-claim-controller"}},
	{Name: "resourcequota-controller", Aliases: []string{"resourcequota"}},
	{Name: "selinux-warning-controller"},
	{Name: "service-cidr-controller"},
	{Name: "service-lb-controller", Aliases: []string{"service"}},
	{Name: "serviceaccount-token-controller", Aliases: []string{"serviceaccount-token"}},
	{Name: "statefulset-controller", Aliases: []string{"statefulset"}},
	{Name: "storage-version-migrator-controller"},
	{Name: "storageversion-garbage-collector-controller", Aliases: []string{"storage-version-gc"}},
	{Name: "taint-eviction-controller"},
	{Name: "token-cleaner-controller", Aliases: []string{"tokencleaner"}},
	{Name: "ttl-after-finished-controller", Aliases: []string{"ttl-after-finished"}},
	{Name: "ttl-controller", Aliases: []string{"ttl"}},
	{Name: "validatingadmissionpolicy-status-controller"},
	{Name: "volumeattributesclass-protection-controller"},
}
