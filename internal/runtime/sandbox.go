package runtime

import "time"

// SandboxMeta says which pod a sandbox is for. The runtime only keeps it, so that a later process can adopt the pod.
type SandboxMeta struct {
	Namespace, Name, UID string
	// Attempt counts the sandboxes that the pod had before this one.
	Attempt     int
	Labels      map[string]string
	Annotations map[string]string
}

// SandboxConfig describes a sandbox to run.
type SandboxConfig struct {
	SandboxMeta
	// Handler is that of the pod's RuntimeClass. Empty means the default one.
	Handler string
	// Hostname is ignored with HostNetwork, which shares the host's name.
	Hostname string
	// DNS becomes /etc/resolv.conf in every container. Nil means a copy of the host's file. /etc/hosts needs the
	// pod's address, so it is the caller's to mount; a container without that mount gets a copy of the host's.
	DNS *DNSConfig

	HostNetwork, HostPID, HostIPC bool
	// SharePID puts all containers in one process namespace.
	SharePID bool
	// Sysctls are set in the pod's namespaces, by names such as "net.core.somaxconn".
	Sysctls map[string]string
	// Users are the ids on the host of the pod's users and groups, from 0 up. Zero means no user namespace.
	Users IDRange
	// QOSClass is that of the pod's status. Empty means Guaranteed.
	QOSClass string
	// Resources limit the containers together.
	Resources Resources
}

// An IDRange is a run of user or group ids.
type IDRange struct{ First, Count uint32 }

// DNSConfig is the content of resolv.conf.
type DNSConfig struct {
	Servers, Searches, Options []string
}

// Sandbox is the state of a sandbox.
type Sandbox struct {
	SandboxMeta
	ID string
	// Ready is false once the sandbox was stopped or has died, as in a reboot. It never becomes true again.
	Ready     bool
	CreatedAt time.Time
	// IPs is empty with HostNetwork and after StopSandbox.
	IPs []string
}

// Resources are cgroup limits. Zero means no limit.
type Resources struct {
	// CPURequestMillis sets the share of CPU under contention. Zero means the smallest share.
	CPURequestMillis int64
	CPULimitMillis   int64
	MemoryLimitBytes int64
	// PIDLimit counts processes and their threads.
	PIDLimit int64
	// CPUs and MemoryNodes pin to lists such as "0-2,5". Empty leaves the pinning as it is.
	CPUs, MemoryNodes string
}
