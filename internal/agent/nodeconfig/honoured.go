package nodeconfig

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
)

// honoured are the fields whose value changes what Pinnace does.
var honoured = []string{
	"address",
	"allowedUnsafeSysctls",
	"authentication",
	"authorization",
	"clusterDNS",
	"clusterDomain",
	"containerLogMaxFiles",
	"containerLogMaxSize",
	"containerRuntimeEndpoint",
	"cpuCFSQuota",
	"cpuManagerPolicy",
	"cpuManagerPolicyOptions",
	"crashLoopBackOff",
	"enableDebuggingHandlers",
	"enableServer",
	"enableSystemLogHandler",
	"enforceNodeAllocatable",
	"evictionHard",
	"evictionMaxPodGracePeriod",
	"evictionMinimumReclaim",
	"evictionPressureTransitionPeriod",
	"evictionSoft",
	"evictionSoftGracePeriod",
	"featureGates",
	"healthzBindAddress",
	"healthzPort",
	"imageGCHighThresholdPercent",
	"imageGCLowThresholdPercent",
	"imageMaximumGCAge",
	"imageMinimumGCAge",
	"kubeReserved",
	"localStorageCapacityIsolation",
	"maxPods",
	"memoryManagerPolicy",
	"nodeLeaseDurationSeconds",
	"nodeStatusMaxImages",
	"podPidsLimit",
	"podsPerCore",
	"port",
	"providerID",
	"registerNode",
	"registerWithTaints",
	"reservedMemory",
	"reservedSystemCPUs",
	"resolvConf",
	"runOnce",
	"seccompDefault",
	"singleProcessOOMKill",
	"staticPodPath",
	"systemReserved",
	"tlsCertFile",
	"tlsCipherSuites",
	"tlsMinVersion",
	"tlsPrivateKeyFile",
	"tracing",
}

// inherent are values that ask for what Pinnace does in any case.
var inherent = map[string]string{
	"cgroupsPerQOS": "true",
	"configMapAndSecretChangeDetectionStrategy": "Watch",
	"enableDebugFlagsHandler":                   "false",
	"enableProfilingHandler":                    "false",
	"enableSystemLogQuery":                      "false",
	"eventRecordQPS":                            "0",
	"failCgroupV1":                              "false",
	"failSwapOn":                                "false",
	"makeIPTablesUtilChains":                    "false",
	"registryPullQPS":                           "0",
	"serializeImagePulls":                       "false",
}

// Ignored returns the fields that the user has set, and that Pinnace does not act on.
func (s *Settings) Ignored() []string {
	var ignored []string
	for name, value := range s.fields() {
		if s.Stated(name) && !slices.Contains(honoured, name) && inherent[name] != fmt.Sprint(reflect.Indirect(value)) {
			ignored = append(ignored, name)
		}
	}
	slices.Sort(ignored)
	return ignored
}

// fields yields the top-level fields under the names that they have in a file.
func (s *Settings) fields() iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		value := reflect.ValueOf(&s.KubeletConfiguration).Elem()
		for i := range value.NumField() {
			name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
			if name != "" && !yield(name, value.Field(i)) {
				return
			}
		}
	}
}
