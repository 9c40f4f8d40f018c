package manager

import (
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/attachdetach"
	"github.com/pinnace-k8s/pinnace/internal/controller/clusterroleaggregation"
	"github.com/pinnace-k8s/pinnace/internal/controller/cronjob"
	"github.com/pinnace-k8s/pinnace/internal/controller/csr"
	"github.com/pinnace-k8s/pinnace/internal/controller/daemonset"
	"github.com/pinnace-k8s/pinnace/internal/controller/deployment"
	"github.com/pinnace-k8s/pinnace/internal/controller/disruption"
	"github.com/pinnace-k8s/pinnace/internal/controller/endpoints"
	"github.com/pinnace-k8s/pinnace/internal/controller/endpointslice"
	"github.com/pinnace-k8s/pinnace/internal/controller/endpointslicemirroring"
	"github.com/pinnace-k8s/pinnace/internal/controller/ephemeralvolume"
	"github.com/pinnace-k8s/pinnace/internal/controller/garbagecollector"
	"github.com/pinnace-k8s/pinnace/internal/controller/horizontalscaling"
	"github.com/pinnace-k8s/pinnace/internal/controller/job"
	"github.com/pinnace-k8s/pinnace/internal/controller/jointoken"
	"github.com/pinnace-k8s/pinnace/internal/controller/legacytoken"
	"github.com/pinnace-k8s/pinnace/internal/controller/localprovisioner"
	"github.com/pinnace-k8s/pinnace/internal/controller/machines"
	"github.com/pinnace-k8s/pinnace/internal/controller/namespace"
	"github.com/pinnace-k8s/pinnace/internal/controller/nodeipam"
	"github.com/pinnace-k8s/pinnace/internal/controller/nodelifecycle"
	"github.com/pinnace-k8s/pinnace/internal/controller/podgc"
	"github.com/pinnace-k8s/pinnace/internal/controller/policystatus"
	"github.com/pinnace-k8s/pinnace/internal/controller/replicaset"
	"github.com/pinnace-k8s/pinnace/internal/controller/resourceclaim"
	"github.com/pinnace-k8s/pinnace/internal/controller/resourcequota"
	"github.com/pinnace-k8s/pinnace/internal/controller/rootca"
	"github.com/pinnace-k8s/pinnace/internal/controller/serviceaccount"
	"github.com/pinnace-k8s/pinnace/internal/controller/servicecidr"
	"github.com/pinnace-k8s/pinnace/internal/controller/statefulset"
	"github.com/pinnace-k8s/pinnace/internal/controller/tainteviction"
	"github.com/pinnace-k8s/pinnace/internal/controller/ttlafterfinished"
	"github.com/pinnace-k8s/pinnace/internal/controller/verticalscaling"
	"github.com/pinnace-k8s/pinnace/internal/controller/volumebinder"
	"github.com/pinnace-k8s/pinnace/internal/controller/volumeexpander"
	"github.com/pinnace-k8s/pinnace/internal/controller/volumeprotection"
)

// controllers are the built-in controllers.
var controllers = []controller.Definition{
	serviceaccount.Definition,
	rootca.Definition,
	legacytoken.Definition,
	csr.Approving,
	csr.Signing,
	csr.Cleaner,
	jointoken.Signer,
	jointoken.Cleaner,
	machines.Definition,
	clusterroleaggregation.Definition,
	nodelifecycle.Definition,
	namespace.Definition,
	garbagecollector.Definition,
	deployment.Definition,
	replicaset.Definition,
	replicaset.ReplicationControllerDefinition,
	statefulset.Definition,
	daemonset.Definition,
	job.Definition,
	ttlafterfinished.Definition,
	cronjob.Definition,
	endpoints.Definition,
	endpointslice.Definition,
	endpointslicemirroring.Definition,
	disruption.Definition,
	horizontalscaling.Definition,
	verticalscaling.Definition,
	resourcequota.Definition,
	policystatus.Definition,
	tainteviction.Definition,
	podgc.Definition,
	nodeipam.Definition,
	volumebinder.Definition,
	localprovisioner.Definition,
	attachdetach.Definition,
	volumeexpander.Definition,
	ephemeralvolume.Definition,
	resourceclaim.Definition,
	volumeprotection.ClaimDefinition,
	volumeprotection.VolumeDefinition,
	volumeprotection.AttributesClassDefinition,
	servicecidr.Definition,
}

// lacking are the controllers of Kubernetes that Pinnace does not have, each with its older name, if any.
var lacking = []controller.Definition{
	{Name: "cloud-node-lifecycle-controller", Aliases: []string{"cloud-node-lifecycle"}},
	{Name: "kube-apiserver-serving-clustertrustbundle-publisher-controller"},
	{Name: "legacy-serviceaccount-token-cleaner-controller", Aliases: []string{"legacy-service-account-token-cleaner"}},
	{Name: "node-route-controller", Aliases: []string{"route"}},
	{Name: "selinux-warning-controller"},
	{Name: "service-lb-controller", Aliases: []string{"service"}},
	{Name: "storage-version-migrator-controller"},
	{Name: "storageversion-garbage-collector-controller", Aliases: []string{"storage-version-gc"}},
	{Name: "ttl-controller", Aliases: []string{"ttl"}},
	{Name: "device-taint-eviction-controller"},
	{Name: "podcertificaterequest-cleaner-controller"},
}
