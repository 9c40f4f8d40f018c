package runtime

import "slices"

// The cgroup controllers behind Resources.
const (
	ControllerCPU    = "cpu"
	ControllerMemory = "memory"
	ControllerPIDs   = "pids"
	ControllerCPUSet = "cpuset"
)

// An Enforcer is a Runtime that makes the cgroups above its pods itself.
type Enforcer interface {
	// LimitPods sets the limits of all pods together.
	LimitPods(resources Resources) error
	// Unenforced says which limits the runtime accepts, and runs pods without. It never changes.
	Unenforced() Unenforced
}

// Unenforced are the controllers that a node has to do without. The zero value is none.
type Unenforced struct {
	Controllers []string
	// Cure says how to get them.
	Cure string
}

// Lacks reports whether the controller is among them.
func (u Unenforced) Lacks(controller string) bool { return slices.Contains(u.Controllers, controller) }

// Strip returns the part of the limits that is enforced.
func (u Unenforced) Strip(r Resources) Resources {
	if u.Lacks(ControllerCPU) {
		r.CPURequestMillis, r.CPULimitMillis = 0, 0
	}
	if u.Lacks(ControllerMemory) {
		r.MemoryLimitBytes = 0
	}
	if u.Lacks(ControllerPIDs) {
		r.PIDLimit = 0
	}
	if u.Lacks(ControllerCPUSet) {
		r.CPUs, r.MemoryNodes = "", ""
	}
	return r
}
