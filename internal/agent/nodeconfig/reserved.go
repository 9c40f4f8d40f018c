package nodeconfig

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/cpuset"
)

const (
	// ResourcePID counts processes and threads. It can be reserved, but no pod can ask for it.
	ResourcePID corev1.ResourceName = "pid"

	staticCPUPolicy = "static"
	fullCoresOption = "full-pcpus-only"
)

// Reserved returns how much of a resource is set aside for what is not a pod.
func (s *Settings) Reserved(name corev1.ResourceName) *resource.Quantity {
	if cpus := s.ReservedCPUs(); name == corev1.ResourceCPU && !cpus.IsEmpty() {
		return resource.NewQuantity(int64(cpus.Size()), resource.DecimalSI)
	}
	total := new(resource.Quantity)
	for _, reserved := range []map[string]string{s.KubeReserved, s.SystemReserved} {
		if amount, err := resource.ParseQuantity(reserved[string(name)]); err == nil {
			total.Add(amount)
		}
	}
	return total
}

// ReservedCPUs is reservedSystemCPUs.
func (s *Settings) ReservedCPUs() cpuset.CPUSet {
	cpus, _ := cpuset.Parse(s.ReservedSystemCPUs) // Load has checked it.
	return cpus
}

// LimitsPods reports whether all pods together are held to what is not reserved.
func (s *Settings) LimitsPods() bool { return slices.Contains(s.EnforceNodeAllocatable, "pods") }

// PinsCPUs reports whether the CPU manager's policy is static.
func (s *Settings) PinsCPUs() bool { return s.CPUManagerPolicy == staticCPUPolicy }

// WantsFullCores reports whether no core may be split between containers.
func (s *Settings) WantsFullCores() bool {
	wanted, _ := strconv.ParseBool(s.CPUManagerPolicyOptions[fullCoresOption])
	return wanted
}

// PinsMemory reports whether the memory manager's policy is Static.
func (s *Settings) PinsMemory() bool {
	return s.MemoryManagerPolicy == kubeletconfig.StaticMemoryManagerPolicy
}

func (s *Settings) checkReserved(f *faults) {
	reservable := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, ResourcePID}
	for field, reserved := range map[string]map[string]string{"kubeReserved": s.KubeReserved, "systemReserved": s.SystemReserved} {
		for name, text := range reserved {
			amount, err := resource.ParseQuantity(text)
			f.unless(slices.Contains(reservable, corev1.ResourceName(name)), "%s: cannot reserve %q; choose from %v", field, name, reservable)
			f.unless(err == nil && amount.Sign() >= 0, "%s %s: %q must be an amount such as 500m or 1Gi", field, name, text)
		}
	}
	_, err := cpuset.Parse(s.ReservedSystemCPUs)
	f.unless(err == nil, "reservedSystemCPUs %q must be a list such as 0-1,4", s.ReservedSystemCPUs)
	f.unless(len(s.EnforceNodeAllocatable) == 0 || slices.Equal(s.EnforceNodeAllocatable, []string{"pods"}) || slices.Equal(s.EnforceNodeAllocatable, []string{"none"}),
		"enforceNodeAllocatable %v must be [pods] or [none]: Pinnace limits no cgroup but its own", s.EnforceNodeAllocatable)
}

func (s *Settings) checkPinning(f *faults) {
	f.unless(s.PinsCPUs() || s.CPUManagerPolicy == "none", "cpuManagerPolicy %q is unknown: choose none or static", s.CPUManagerPolicy)
	f.unless(!s.PinsCPUs() || s.Reserved(corev1.ResourceCPU).Sign() > 0,
		"cpuManagerPolicy static must leave the other pods a CPU: reserve some in kubeReserved, systemReserved or reservedSystemCPUs")
	for option, value := range s.CPUManagerPolicyOptions {
		_, err := strconv.ParseBool(value)
		f.unless(s.PinsCPUs() && option == fullCoresOption && err == nil,
			"cpuManagerPolicyOptions %s=%s: the only option is %s, true or false, with cpuManagerPolicy static", option, value, fullCoresOption)
	}
	f.unless(s.PinsMemory() || s.MemoryManagerPolicy == kubeletconfig.NoneMemoryManagerPolicy, "memoryManagerPolicy %q is unknown: choose None or Static", s.MemoryManagerPolicy)
	f.unless(!s.PinsMemory() || len(s.ReservedMemory) > 0, "memoryManagerPolicy Static needs reservedMemory, to say on which NUMA nodes the reserved memory is")
	for _, reservation := range s.ReservedMemory {
		f.unless(len(reservation.Limits) == 1 && reservation.Limits.Memory().Sign() > 0,
			"reservedMemory for NUMA node %d must have one limit, memory, of more than 0", reservation.NumaNode)
	}
}
