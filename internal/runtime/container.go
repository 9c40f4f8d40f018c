package runtime

import "time"

// ContainerMeta says which of a pod's containers this is. The runtime only keeps it.
type ContainerMeta struct {
	Name string
	// Attempt is the restart count.
	Attempt     int
	Labels      map[string]string
	Annotations map[string]string
}

// ContainerConfig describes a container to start.
type ContainerConfig struct {
	ContainerMeta
	// Image is a name or an ID.
	Image string
	// Command replaces the image's entrypoint and drops its arguments; Args replaces only the arguments.
	Command, Args []string
	// WorkingDir defaults to the image's.
	WorkingDir string
	// Env holds NAME=value entries, which override the image's. The last of a name wins.
	Env    []string
	Mounts []Mount
	// Devices are device files of the host that the container may use.
	Devices []Device
	// CDIDevices are names such as "vendor.com/gpu=0", which the runtime looks up in the CDI specifications.
	CDIDevices []string
	// Stdin keeps standard input open instead of at its end. TTY gives the container a terminal.
	Stdin, TTY bool
	// StdinOnce ends the input of a container without a terminal when that of the first client to attach ends.
	StdinOnce bool
	// PIDNamespaceOf is the ID of a running container whose processes this one sees, as an ephemeral container
	// sees its target's.
	PIDNamespaceOf string

	Log       LogConfig
	Resources Resources
	// OOMScoreAdj is raised to the lowest value that the runtime may set.
	OOMScoreAdj int
	// SingleProcessOOMKill spares the container's other processes when one is killed for want of memory.
	SingleProcessOOMKill bool
	Security             Security
}

// LogConfig says where a container's output goes. Each line of the file is in CRI's format,
// "<RFC 3339 time with nanoseconds> <stdout|stderr> <F|P> <text>", where P marks text that the next line of the same
// stream continues. All output is in the file before the container is reported as exited.
type LogConfig struct {
	// Path's folder is made if need be. Empty discards the output.
	Path string
	// MaxBytes is the size at which the file is renamed to Path.1 (and Path.1 to Path.2, and so on) and begun
	// anew. Zero means never.
	MaxBytes int64
	// MaxFiles counts the files that are kept, the current one included.
	MaxFiles int
}

// A Mount binds a file or folder of the host, which must exist, into a container.
type Mount struct {
	HostPath, ContainerPath string
	ReadOnly                bool
	// RecursiveReadOnly extends ReadOnly to the mounts below HostPath.
	RecursiveReadOnly bool
	Propagation       Propagation
}

// A Device makes a device file of the host, or what a link leads to, appear in a container.
type Device struct {
	HostPath, ContainerPath string
	// Permissions holds some of the letters r, w and m (mknod). Empty means all.
	Permissions string
}

// Propagation says in which direction later mounts under a Mount are seen. The zero value is neither.
type Propagation string

const (
	PropagationHostToContainer Propagation = "HostToContainer"
	PropagationBidirectional   Propagation = "Bidirectional"
)

// Security is a container's security context. A setting that cannot be enforced fails the start.
type Security struct {
	// RunAsUser and RunAsGroup default to the image's user and that user's group.
	RunAsUser, RunAsGroup *int64
	SupplementalGroups    []int64
	// StrictGroups leaves out the groups that the image's /etc/group gives the user.
	StrictGroups bool
	// AddCapabilities and DropCapabilities change the default set. Names lack the CAP_ prefix; "ALL" is every one.
	AddCapabilities, DropCapabilities []string
	Privileged                        bool
	NoNewPrivileges                   bool
	ReadOnlyRoot                      bool
	// UnmaskedProc leaves the sensitive parts of /proc and /sys visible and writable.
	UnmaskedProc bool
	Seccomp      Seccomp
	AppArmor     AppArmor
}

// Seccomp chooses a system call filter. The zero value is none.
type Seccomp struct {
	RuntimeDefault bool
	// ProfilePath is a file on the host with a profile in the OCI runtime's JSON format.
	ProfilePath string
}

// Reasons why a container is not running, as pod status shows them.
const (
	ReasonCompleted  = "Completed"
	ReasonError      = "Error"
	ReasonOOMKilled  = "OOMKilled"
	ReasonStartError = "StartError"
	// ReasonUnknown, with code 255, means that nothing saw the exit, as in a reboot.
	ReasonUnknown = "Unknown"
)

// Container is the state of a container.
type Container struct {
	ContainerMeta
	ID, SandboxID string
	// Image is the name that was asked for. FullImage, if set, is that name with its registry. ImageRef is the
	// image's Ref.
	Image, FullImage, ImageRef string
	LogPath                    string
	// Resources are the limits in force.
	Resources Resources

	Running                          bool
	CreatedAt, StartedAt, FinishedAt time.Time
	// ExitCode is 128 plus the signal's number if a signal ended the container.
	ExitCode        int
	Reason, Message string
}

// A StartError means that a container was made but its process could not start, say because its command does not exist.
type StartError struct{ Message string }

func (e *StartError) Error() string { return e.Message }

// ExecResult is the outcome of a command that ran in a container.
type ExecResult struct {
	ExitCode int
	// Output is the start of standard output and standard error, interleaved.
	Output []byte
}
