package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/agent/pinning"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

var _ agent.Allotter = (*machine)(nil)

// setUpCgroups puts the node's settings for cgroups in force, or says why they do not fit the machine.
func (m *machine) setUpCgroups() error {
	settings := m.config.Settings
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err != nil && settings.SingleProcessOOMKill != nil && !*settings.SingleProcessOOMKill {
		return errors.New("singleProcessOOMKill: false needs cgroup v2, and this machine has v1: remove the field")
	}
	limits, err := m.podsLimit()
	if err != nil {
		return err
	}
	if enforcer, ok := m.config.Runtime.(runtime.Enforcer); ok {
		m.unenforced = enforcer.Unenforced()
		if err := enforcer.LimitPods(limits); err != nil {
			return fmt.Errorf("hold the pods to what is not reserved: %w; reserve less, or run `pinnace down` first", err)
		}
	}
	if !settings.PinsCPUs() && !settings.PinsMemory() {
		return nil
	}
	if m.unenforced.Lacks(runtime.ControllerCPUSet) {
		return fmt.Errorf("the static CPU and memory managers need the cpuset controller: %s", m.unenforced.Cure)
	}
	topology, err := pinning.ReadTopology(os.DirFS("/"), m.memory)
	if err != nil {
		return err
	}
	policy, err := pinning.NewPolicy(settings, topology)
	if err == nil {
		m.pins, err = pinning.Open(filepath.Join(m.config.Dir, "pinning.json"), policy)
	}
	return err
}

// podsLimit is what is not reserved. It includes the eviction threshold, so that eviction comes before the OOM killer.
func (m *machine) podsLimit() (runtime.Resources, error) {
	settings := m.config.Settings
	whole := runtime.Resources{CPURequestMillis: 1000 * int64(goruntime.NumCPU())}
	limits := runtime.Resources{CPURequestMillis: whole.CPURequestMillis - settings.Reserved(corev1.ResourceCPU).MilliValue()}
	fits := limits.CPURequestMillis >= 0
	if reserved := settings.Reserved(corev1.ResourceMemory).Value(); reserved > 0 {
		limits.MemoryLimitBytes = m.memory - reserved
		fits = fits && limits.MemoryLimitBytes > 0
	}
	if reserved := settings.Reserved(nodeconfig.ResourcePID).Value(); reserved > 0 {
		limits.PIDLimit = int64(number(fieldOf("/proc/sys/kernel/pid_max", ""))) - reserved
		fits = fits && limits.PIDLimit > 0
	}
	if !fits {
		return whole, fmt.Errorf("kubeReserved and systemReserved set aside more than this machine has (%d CPUs, %d MiB, kernel.pid_max processes): reserve less",
			goruntime.NumCPU(), m.memory>>20)
	}
	if !settings.LimitsPods() {
		return whole, nil
	}
	return limits, nil
}

func (m *machine) subtractReserved(allocatable corev1.ResourceList) {
	for name, amount := range allocatable {
		if amount.Sub(*m.config.Settings.Reserved(name)); amount.Sign() < 0 {
			amount.Set(0)
		}
		allocatable[name] = amount
	}
}

func (m *machine) Allot(pod *corev1.Pod, admitted func(types.UID) bool) (bool, *lifecycle.Event) {
	if m.pins == nil {
		return false, nil
	}
	changed, err := m.pins.Assign(pod, admitted)
	switch {
	case err == nil:
		return changed, nil
	case errors.As(err, new(pinning.AlignmentError)):
		return false, &lifecycle.Event{Warning: true, Reason: "SMTAlignmentError", Message: err.Error()}
	}
	return false, &lifecycle.Event{Warning: true, Reason: "UnexpectedAdmissionError", Message: fmt.Sprintf("Allocate failed due to %v, which is unexpected", err)}
}

func (m *machine) Reclaim(uid types.UID) (bool, error) {
	if m.pins == nil {
		return false, nil
	}
	return m.pins.Release(uid)
}

func (m *machine) Adjust(uid types.UID, container string, limits runtime.Resources) runtime.Resources {
	if !*m.config.Settings.CPUCFSQuota {
		limits.CPULimitMillis = 0
	}
	if container == "" {
		limits.PIDLimit = max(*m.config.Settings.PodPidsLimit, 0)
	} else if m.pins != nil {
		limits.CPUs, limits.MemoryNodes = m.pins.Pins(uid, container)
	}
	return limits
}

func (m *machine) Resizable(pod *corev1.Pod) bool {
	return m.pins == nil || pod.Status.QOSClass != corev1.PodQOSGuaranteed
}

// unenforcedLimits warns a pod of the limits that it asks for in vain.
func (m *machine) unenforcedLimits(pod *corev1.Pod) (warnings []lifecycle.Event) {
	for _, controller := range m.unenforced.Controllers {
		name, asked := corev1.ResourceName(controller), false
		if pod.Spec.Resources != nil {
			_, asked = pod.Spec.Resources.Limits[name]
		}
		for _, member := range lifecycle.Members(pod) {
			_, limited := member.Resources.Limits[name]
			asked = asked || limited
		}
		if asked {
			warnings = append(warnings, lifecycle.Event{
				Warning: true, Reason: "Unsupported", Message: fmt.Sprintf("This rootless node does not enforce %s limits: %s", name, m.unenforced.Cure),
			})
		}
	}
	return warnings
}
