// Package host is the machine that Pinnace itself runs on, as a node with real containers.
package host

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/agent/pinning"
	"github.com/pinnace-k8s/pinnace/internal/agent/volume"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// Config describes the node.
type Config struct {
	Name    string
	Dir     string // for pods' volumes and logs, and for seccomp profiles
	Runtime runtime.Runtime
	Client  client.Interface
	IP      netip.Addr
	PodCIDR netip.Prefix
	// API is where pods reach the API server.
	API netip.AddrPort
	// DNS is the cluster's name server. Zero means that there is none.
	DNS netip.Addr
	// Firewall is nil on a node whose network is another program's to guard.
	Firewall Firewall
	// Minor is the cluster's minor version, which probes tell to containers.
	Minor int
	// Settings are the user's. Nil means the defaults.
	Settings *nodeconfig.Settings
}

type machine struct {
	config  Config
	client  client.Interface // acts as the node
	memory  int64
	devices devices
	info    corev1.NodeSystemInfo
	storage storage

	unenforced  runtime.Unenforced
	pins        *pinning.Ledger // nil unless CPUs or memory are pinned
	choosingIDs sync.Mutex
}

// New returns the machine. It makes the folder if need be.
func New(config Config) (agent.Machine, error) {
	config.Settings = config.Settings.OrDefault()
	m := &machine{config: config, client: config.Client.As(client.NodeIdentity(config.Name)), memory: memoryFigure("MemTotal")}
	if err := m.devices.open(config); err != nil {
		return nil, err
	}
	m.info = corev1.NodeSystemInfo{
		OperatingSystem: goruntime.GOOS, Architecture: goruntime.GOARCH,
		OSImage:       strings.Trim(fieldOf("/etc/os-release", "PRETTY_NAME="), `"`),
		KernelVersion: fieldOf("/proc/sys/kernel/osrelease", ""), BootID: fieldOf("/proc/sys/kernel/random/boot_id", ""),
		MachineID: fieldOf("/etc/machine-id", ""), SystemUUID: fieldOf("/sys/class/dmi/id/product_uuid", ""),
	}
	return m, errors.Join(os.MkdirAll(podsDir(config.Dir), 0o700), m.setUpCgroups())
}

func podsDir(dir string) string { return filepath.Join(dir, "pods") }

// fieldOf returns the rest of a file's first line that has the prefix, or "".
func fieldOf(path, prefix string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if rest, found := strings.CutPrefix(line, prefix); found {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

func memoryFigure(name string) int64 {
	kibibytes, _ := strconv.ParseInt(strings.TrimSuffix(fieldOf("/proc/meminfo", name+":"), " kB"), 10, 64)
	return kibibytes << 10
}

func (m *machine) Runtime() runtime.Runtime { return m.config.Runtime }

func (m *machine) Describe(ctx context.Context, _ *corev1.Node) agent.Description {
	var storage int64
	if space := spaceOf(m.config.Dir); space != nil {
		storage = int64(space.CapacityBytes)
	}
	heldBack := m.config.Settings.HeldBack
	resources := func(memory, storage int64) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU:              *resource.NewQuantity(int64(goruntime.NumCPU()), resource.DecimalSI),
			corev1.ResourceMemory:           *resource.NewQuantity(memory, resource.BinarySI),
			corev1.ResourceEphemeralStorage: *resource.NewQuantity(storage, resource.BinarySI),
			corev1.ResourcePods:             *resource.NewQuantity(m.maxPods(), resource.DecimalSI),
		}
	}
	described := agent.Description{
		Name: m.config.Name, IP: m.config.IP.String(), PodCIDR: m.config.PodCIDR.String(), Info: m.info,
		Capacity:    resources(m.memory, storage),
		Allocatable: resources(m.memory-heldBack(nodeconfig.MemoryAvailable, m.memory), storage-heldBack(nodeconfig.NodeFSAvailable, storage)),
	}
	m.devices.resources.Describe(described.Capacity, described.Allocatable)
	m.subtractReserved(described.Allocatable)
	images, err := m.config.Runtime.ListImages(ctx)
	if err != nil {
		described.NotReady = "container runtime cannot list its images: " + err.Error()
	}
	described.Images = largest(images, int(*m.config.Settings.NodeStatusMaxImages))
	return described
}

// largest returns all for a negative limit.
func largest(images []runtime.Image, limit int) []corev1.ContainerImage {
	var list []corev1.ContainerImage
	for _, image := range images {
		list = append(list, corev1.ContainerImage{Names: slices.Concat(image.Digests, image.Tags), SizeBytes: image.SizeBytes})
	}
	slices.SortFunc(list, func(a, b corev1.ContainerImage) int {
		return cmp.Or(cmp.Compare(b.SizeBytes, a.SizeBytes), slices.Compare(a.Names, b.Names))
	})
	if limit >= 0 && limit < len(list) {
		return list[:limit]
	}
	return list
}

func (m *machine) Resume([]*corev1.Pod) ([]types.UID, error) {
	entries, err := os.ReadDir(podsDir(m.config.Dir))
	uids := m.devices.holders()
	for _, entry := range entries {
		uids = append(uids, types.UID(entry.Name()))
	}
	return uids, err
}

func (m *machine) Site(uid types.UID) agent.Site {
	dir := filepath.Join(podsDir(m.config.Dir), string(uid))
	volumes := volume.NewSet(nodedir.Dir(m.config.Dir), dir, m.client)
	volumes.Drivers = m.storage.drivers
	return &site{machine: m, uid: uid, dir: dir, volumes: volumes}
}
