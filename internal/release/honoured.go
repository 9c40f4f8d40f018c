package release

import "slices"

// honoured are the gates whose setting changes what Pinnace does. A test keeps the list in step with the source.
var honoured = []string{
	"APIResponseCompression", "APIServerTracing", "AllowUnsafeMalformedObjectDeletion",
	"AnonymousAuthConfigurableEndpoints", "AnyVolumeDataSource", "AuthorizeNodeWithSelectors",
	"AuthorizeWithSelectors", "CRDValidationRatcheting", "ClusterTrustBundle", "ClusterTrustBundleProjection",
	"ComponentFlagz", "ComponentStatusz", "CoordinatedLeaderElection", "CrossNamespaceVolumeDataSource",
	"DRAAdminAccess", "DRAPrioritizedList", "DRAResourceClaimDeviceStatus", "DisableNodeKubeProxyVersion",
	"DynamicResourceAllocation", "HPAScaleToZero", "ImageVolume", "InPlacePodVerticalScaling",
	"JobBackoffLimitPerIndex", "JobManagedBy", "JobPodReplacementPolicy", "JobSuccessPolicy",
	"KubeletCrashLoopBackOffMax", "KubeletFineGrainedAuthz", "KubeletTracing", "MatchLabelKeysInPodAffinity",
	"MatchLabelKeysInPodTopologySpread", "MatchLabelKeysInPodTopologySpreadSelectorMerge",
	"MaxUnavailableStatefulSet", "MultiCIDRServiceAllocator", "MutatingAdmissionPolicy",
	"NodeInclusionPolicyInPodTopologySpread", "OrderedNamespaceDeletion", "PodDeletionCost", "PodLevelResources",
	"PodLifecycleSleepAction", "PodLifecycleSleepActionAllowZero", "PodLogsQuerySplitStreams",
	"PodObservedGenerationTracking", "PreferSameTrafficDistribution", "ProcMountType",
	"RecoverVolumeExpansionFailure", "RecursiveReadOnlyMounts", "RelaxedDNSSearchValidation",
	"RelaxedEnvironmentVariableValidation", "ReloadKubeletServerCertificateFile", "SELinuxChangePolicy",
	"SELinuxMount", "SELinuxMountReadWriteOncePod", "SchedulerAsyncPreemption", "SchedulerQueueingHints",
	"ServiceAccountNodeAudienceRestriction", "ServiceTrafficDistribution", "SidecarContainers",
	"StorageCapacityScoring", "StorageVersionMigrator", "StructuredAuthenticationConfiguration",
	"SupplementalGroupsPolicy", "SystemdWatchdog", "TopologyAwareHints", "UserNamespacesSupport",
	"VolumeAttributesClass", "VolumeCapacityPriority", "WatchList",
}

// IgnoredGates returns the gates that the options set against Kubernetes' default, and that Pinnace does not act on.
func (r *Release) IgnoredGates(options Options) []string {
	var ignored []string
	for _, gate := range r.version.gates {
		if on, set := options.FeatureGates[gate.Name]; set && on != gate.Default && !slices.Contains(honoured, gate.Name) {
			ignored = append(ignored, gate.Name)
		}
	}
	return ignored
}
