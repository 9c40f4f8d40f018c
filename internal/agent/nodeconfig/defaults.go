package nodeconfig

import (
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
)

// defaults are Kubernetes 1.32's, but for clusterDomain, which is empty there until an installer sets it, and for
// eviction and the collection of images.
func defaults() kubeletconfig.KubeletConfiguration {
	return kubeletconfig.KubeletConfiguration{
		EnableServer: new(true), Address: "0.0.0.0", Port: 10250,
		HealthzBindAddress: "127.0.0.1", HealthzPort: new(int32(10248)),
		Authentication: kubeletconfig.KubeletAuthentication{
			Anonymous: kubeletconfig.KubeletAnonymousAuthentication{Enabled: new(false)},
			Webhook:   kubeletconfig.KubeletWebhookAuthentication{Enabled: new(true), CacheTTL: span(2 * time.Minute)},
		},
		Authorization: kubeletconfig.KubeletAuthorization{
			Mode: kubeletconfig.KubeletAuthorizationModeWebhook,
			Webhook: kubeletconfig.KubeletWebhookAuthorization{
				CacheAuthorizedTTL: span(5 * time.Minute), CacheUnauthorizedTTL: span(30 * time.Second),
			},
		},
		EnableDebuggingHandlers: new(true), EnableSystemLogHandler: new(true), EnableSystemLogQuery: new(false),
		EnableProfilingHandler: new(true), EnableDebugFlagsHandler: new(true),
		StreamingConnectionIdleTimeout: span(4 * time.Hour),

		RegisterNode: new(true), EnableControllerAttachDetach: new(true),
		NodeLeaseDurationSeconds: 40, NodeStatusMaxImages: new(int32(50)),
		NodeStatusUpdateFrequency: span(10 * time.Second), NodeStatusReportFrequency: span(5 * time.Minute),
		ContentType: "application/vnd.kubernetes.protobuf", KubeAPIQPS: new(int32(50)), KubeAPIBurst: 100,
		EventRecordQPS: new(int32(50)), EventBurst: 100,
		SyncFrequency: span(time.Minute), FileCheckFrequency: span(20 * time.Second), HTTPCheckFrequency: span(20 * time.Second),
		ConfigMapAndSecretChangeDetectionStrategy: kubeletconfig.WatchChangeDetectionStrategy,

		MaxPods: 110, PodPidsLimit: new(int64(-1)), SeccompDefault: new(false),
		ClusterDomain: "cluster.local", ResolverConfig: new("/etc/resolv.conf"), HairpinMode: kubeletconfig.PromiscuousBridge,
		MakeIPTablesUtilChains: new(true), IPTablesMasqueradeBit: new(int32(14)), IPTablesDropBit: new(int32(15)),
		PodLogsDir: "/var/log/pods", ContainerLogMaxSize: "10Mi", ContainerLogMaxFiles: new(int32(5)),
		ContainerLogMaxWorkers: new(int32(1)), ContainerLogMonitorInterval: new(span(10 * time.Second)),
		VolumePluginDir: "/usr/libexec/kubernetes/kubelet-plugins/volume/exec/", VolumeStatsAggPeriod: span(time.Minute),

		ContainerRuntimeEndpoint: "unix:///run/containerd/containerd.sock", RuntimeRequestTimeout: span(2 * time.Minute),
		RegistryPullQPS: new(int32(5)), RegistryBurst: 10, SerializeImagePulls: new(true),
		ImageMinimumGCAge: span(2 * time.Minute), ImageGCHighThresholdPercent: new(int32(100)), ImageGCLowThresholdPercent: new(int32(80)),

		// Shares of a disk that is large and nearly full, as a laptop's is, would evict every pod without need.
		EvictionHard: map[string]string{
			"memory.available": "100Mi", "pid.available": "100",
			"nodefs.available": "256Mi", "nodefs.inodesFree": "1000", "imagefs.available": "256Mi", "imagefs.inodesFree": "1000",
		},
		EvictionPressureTransitionPeriod: span(30 * time.Second), LocalStorageCapacityIsolation: new(true),

		CgroupsPerQOS: new(true), CgroupDriver: "cgroupfs", FailCgroupV1: new(false), FailSwapOn: new(true),
		EnforceNodeAllocatable: []string{"pods"}, OOMScoreAdj: new(int32(-999)), MaxOpenFiles: 1000000,
		CPUCFSQuota: new(true), CPUCFSQuotaPeriod: new(span(100 * time.Millisecond)), MemoryThrottlingFactor: new(0.9),
		CPUManagerPolicy: "none", CPUManagerReconcilePeriod: span(10 * time.Second),
		MemoryManagerPolicy:   kubeletconfig.NoneMemoryManagerPolicy,
		TopologyManagerPolicy: kubeletconfig.NoneTopologyManagerPolicy, TopologyManagerScope: kubeletconfig.ContainerTopologyManagerScope,
	}
}

func span(d time.Duration) metav1.Duration { return metav1.Duration{Duration: d} }

// fillZeros gives each zero field its fallback. As with the kubelet, "0s" and 0 mean the default where the field is no pointer.
func fillZeros(value, fallback reflect.Value) {
	switch {
	case fallback.IsZero():
	case value.IsZero():
		value.Set(fallback)
	case value.Kind() == reflect.Struct:
		for i := range value.NumField() {
			fillZeros(value.Field(i), fallback.Field(i))
		}
	}
}
