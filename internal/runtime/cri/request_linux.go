package cri

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
)

const (
	// nodeLabel marks all that a node has in containerd.
	nodeLabel = "pinnace.node"
	// recordAnnotation holds a runtime.SandboxConfig or a containerRecord, as JSON.
	recordAnnotation = "pinnace.record"
	podUIDLabel      = "io.kubernetes.pod.uid"
)

// labels include those by which crictl and monitoring agents name pods.
func (n *node) labels(s *sandbox) map[string]string {
	return map[string]string{
		nodeLabel: n.name, podUIDLabel: s.config.UID,
		"io.kubernetes.pod.name": s.config.Name, "io.kubernetes.pod.namespace": s.config.Namespace,
	}
}

// annotate adds a record to the caller's annotations, which may be meant for the runtime.
func annotate(given map[string]string, record any) map[string]string {
	encoded, _ := json.Marshal(record) // Records are plain data.
	annotations := map[string]string{}
	maps.Copy(annotations, given)
	annotations[recordAnnotation] = string(encoded)
	return annotations
}

func (n *node) sandboxRequest(s *sandbox) *criv1.PodSandboxConfig {
	config := s.config
	request := &criv1.PodSandboxConfig{
		Metadata: &criv1.PodSandboxMetadata{Name: config.Name, Namespace: config.Namespace, Uid: config.UID, Attempt: uint32(config.Attempt)},
		Labels:   n.labels(s), Annotations: annotate(config.Annotations, config),
		LogDirectory: "/", // Containers' paths are relative to this.
		Linux: &criv1.LinuxPodSandboxConfig{
			CgroupParent: s.cgroup.Path, Sysctls: config.Sysctls,
			SecurityContext: &criv1.LinuxSandboxSecurityContext{
				NamespaceOptions: namespacesOf(config), Seccomp: &criv1.SecurityProfile{ProfileType: criv1.SecurityProfile_RuntimeDefault},
			},
		},
	}
	if !config.HostNetwork {
		request.Hostname = config.Hostname
	}
	if dns := config.DNS; dns != nil {
		request.DnsConfig = &criv1.DNSConfig{Servers: dns.Servers, Searches: dns.Searches, Options: dns.Options}
	}
	return request
}

func namespacesOf(config runtime.SandboxConfig) *criv1.NamespaceOption {
	namespaces := &criv1.NamespaceOption{Pid: criv1.NamespaceMode_CONTAINER}
	if config.HostNetwork {
		namespaces.Network = criv1.NamespaceMode_NODE
	}
	if config.HostIPC {
		namespaces.Ipc = criv1.NamespaceMode_NODE
	}
	if config.HostPID {
		namespaces.Pid = criv1.NamespaceMode_NODE
	} else if config.SharePID {
		namespaces.Pid = criv1.NamespaceMode_POD
	}
	if ids := mappingOf(config.Users); ids != nil {
		namespaces.UsernsOptions = &criv1.UserNamespace{Mode: criv1.NamespaceMode_POD, Uids: ids, Gids: ids}
	}
	return namespaces
}

func mappingOf(users runtime.IDRange) []*criv1.IDMapping {
	if users.Count == 0 {
		return nil
	}
	return []*criv1.IDMapping{{HostId: users.First, Length: users.Count}}
}

func (n *node) containerRequest(s *sandbox, config runtime.ContainerConfig, image runtime.Image, record containerRecord) (*criv1.CreateContainerRequest, error) {
	if config.Security.StrictGroups && !n.setup.strictGroups {
		return nil, n.tooOld("supplementalGroupsPolicy: Strict")
	}
	_, annotated, _ := cdi.ParseAnnotations(config.Annotations) // containerd reports those that are malformed.
	if devices := slices.Concat(config.CDIDevices, annotated); len(devices) > 0 && !n.setup.cdi {
		return nil, fmt.Errorf("%s %s cannot add the CDI device %s: use containerd 1.7 or later, with enable_cdi", n.Name(), n.Version(), devices[0])
	}
	mounts, err := n.mountsOf(config.Mounts, mappingOf(s.config.Users))
	if err != nil {
		return nil, err
	}
	request := &criv1.ContainerConfig{
		Metadata: &criv1.ContainerMetadata{Name: config.Name, Attempt: uint32(config.Attempt)},
		Labels:   n.labels(s), Annotations: annotate(config.Annotations, record),
		Image:   &criv1.ImageSpec{Image: image.ID, UserSpecifiedImage: config.Image},
		Command: config.Command, Args: config.Args, WorkingDir: config.WorkingDir, Mounts: mounts,
		LogPath: strings.TrimPrefix(config.Log.Path, "/"), Stdin: config.Stdin, StdinOnce: config.StdinOnce, Tty: config.TTY,
		Linux: &criv1.LinuxContainerConfig{Resources: s.limitsOf(config.Resources), SecurityContext: securityOf(config.Security, image.User)},
	}
	request.Labels["io.kubernetes.container.name"] = config.Name
	for _, entry := range config.Env {
		name, value, _ := strings.Cut(entry, "=")
		request.Envs = append(request.Envs, &criv1.KeyValue{Key: name, Value: []byte(value)})
	}
	for _, device := range config.Devices {
		request.Devices = append(request.Devices, &criv1.Device{HostPath: device.HostPath, ContainerPath: device.ContainerPath, Permissions: cmp.Or(device.Permissions, "rwm")})
	}
	for _, name := range config.CDIDevices {
		request.CDIDevices = append(request.CDIDevices, &criv1.CDIDevice{Name: name})
	}
	request.Linux.Resources.OomScoreAdj = int64(config.OOMScoreAdj)
	if n.cgroupRoot.Unified && !config.SingleProcessOOMKill {
		request.Linux.Resources.Unified = map[string]string{"memory.oom.group": "1"}
	}
	namespaces := namespacesOf(s.config)
	if config.PIDNamespaceOf != "" && namespaces.Pid == criv1.NamespaceMode_CONTAINER {
		namespaces.Pid, namespaces.TargetId = criv1.NamespaceMode_TARGET, config.PIDNamespaceOf
	}
	request.Linux.SecurityContext.NamespaceOptions = namespaces
	pod := n.sandboxRequest(s)
	pod.Linux.SecurityContext.Privileged = config.Security.Privileged // containerd wants the two to agree.
	return &criv1.CreateContainerRequest{PodSandboxId: s.id, Config: request, SandboxConfig: pod}, nil
}

// tooOld is for the fields that containerd would ignore.
func (n *node) tooOld(feature string) error {
	return fmt.Errorf("%s %s cannot enforce %s: use containerd 2.0 or later, or do without", n.Name(), n.Version(), feature)
}

func (n *node) mountsOf(mounts []runtime.Mount, ids []*criv1.IDMapping) (list []*criv1.Mount, err error) {
	for _, m := range mounts {
		if _, err := os.Stat(m.HostPath); err != nil { // containerd would make a folder there.
			return nil, fmt.Errorf("mount at %s: %w", m.ContainerPath, err)
		}
		mount := &criv1.Mount{
			HostPath: m.HostPath, ContainerPath: m.ContainerPath, UidMappings: ids, GidMappings: ids,
			Readonly: m.ReadOnly, RecursiveReadOnly: m.ReadOnly && m.RecursiveReadOnly,
		}
		if mount.RecursiveReadOnly && !n.setup.recursiveReadOnly {
			return nil, n.tooOld("recursiveReadOnly")
		}
		switch m.Propagation {
		case runtime.PropagationHostToContainer:
			mount.Propagation = criv1.MountPropagation_PROPAGATION_HOST_TO_CONTAINER
		case runtime.PropagationBidirectional:
			mount.Propagation = criv1.MountPropagation_PROPAGATION_BIDIRECTIONAL
		}
		list = append(list, mount)
	}
	return list, nil
}

func (s *sandbox) limitsOf(r runtime.Resources) *criv1.LinuxContainerResources {
	limits := &criv1.LinuxContainerResources{
		CpuShares: cgroup.Shares(r.CPURequestMillis), CpuPeriod: cgroup.PeriodMicros,
		MemoryLimitInBytes: r.MemoryLimitBytes, CpusetCpus: r.CPUs, CpusetMems: r.MemoryNodes,
	}
	if r.CPULimitMillis > 0 {
		limits.CpuQuota = cgroup.QuotaMicros(r.CPULimitMillis)
	}
	if s.cgroup.AccountsSwap() {
		limits.MemorySwapLimitInBytes = r.MemoryLimitBytes
	}
	return limits
}

func securityOf(s runtime.Security, imageUser string) *criv1.LinuxContainerSecurityContext {
	security := &criv1.LinuxContainerSecurityContext{
		RunAsUser: optional(s.RunAsUser), RunAsGroup: optional(s.RunAsGroup), SupplementalGroups: s.SupplementalGroups,
		Capabilities: &criv1.Capability{AddCapabilities: s.AddCapabilities, DropCapabilities: s.DropCapabilities},
		Privileged:   s.Privileged, NoNewPrivs: s.NoNewPrivileges, ReadonlyRootfs: s.ReadOnlyRoot,
		Seccomp: &criv1.SecurityProfile{ProfileType: criv1.SecurityProfile_Unconfined},
	}
	if s.RunAsUser == nil && s.RunAsGroup != nil { // CRI takes no group without a user.
		if uid, err := strconv.ParseInt("0"+imageUser, 10, 64); err == nil {
			security.RunAsUser = optional(&uid)
		} else {
			security.RunAsUsername = imageUser
		}
	}
	if s.StrictGroups {
		security.SupplementalGroupsPolicy = criv1.SupplementalGroupsPolicy_Strict
	}
	if !s.UnmaskedProc {
		security.MaskedPaths, security.ReadonlyPaths = runtime.MaskedPaths(), runtime.ReadOnlyPaths()
	}
	switch {
	case s.AppArmor.RuntimeDefault:
		security.Apparmor = &criv1.SecurityProfile{ProfileType: criv1.SecurityProfile_RuntimeDefault}
	case s.AppArmor.Unconfined:
		security.Apparmor = &criv1.SecurityProfile{ProfileType: criv1.SecurityProfile_Unconfined}
	case s.AppArmor.Profile != "":
		security.Apparmor = &criv1.SecurityProfile{ProfileType: criv1.SecurityProfile_Localhost, LocalhostRef: s.AppArmor.Profile}
	}
	if s.Seccomp.RuntimeDefault {
		security.Seccomp.ProfileType = criv1.SecurityProfile_RuntimeDefault
	} else if s.Seccomp.ProfilePath != "" {
		security.Seccomp = &criv1.SecurityProfile{ProfileType: criv1.SecurityProfile_Localhost, LocalhostRef: s.Seccomp.ProfilePath}
	}
	return security
}

func optional(n *int64) *criv1.Int64Value {
	if n == nil {
		return nil
	}
	return &criv1.Int64Value{Value: *n}
}
