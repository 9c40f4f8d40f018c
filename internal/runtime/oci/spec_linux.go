package oci

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/image"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
	"github.com/pinnace-k8s/pinnace/internal/runtime/userns"
)

const (
	// specVersion is low enough for every runc and crun in use.
	specVersion  = "1.0.2"
	defaultPath  = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	maxOpenFiles = 1 << 20
	maxUsersFile = 16 << 20
)

// writeSpec first fits the spec to the user namespace of the node or of the pod.
func (s *sandbox) writeSpec(spec *specs.Spec, id, bundle string) error {
	if err := cmp.Or(s.fitRootless(spec), s.joinPodUsers(spec, id, bundle)); err != nil {
		return err
	}
	spec.Version = specVersion
	return monitor.WriteRecord(filepath.Join(bundle, monitor.SpecFile), spec)
}

// buildSpec needs the container's root mounted. It sets no limits, since the cgroup is made with them.
func (n *node) buildSpec(c *container, config runtime.ContainerConfig, image image.Image) (spec *specs.Spec, sharesPIDs bool, err error) {
	s := c.sandbox
	spec = &specs.Spec{
		Root:   &specs.Root{Path: rootDir, Readonly: config.Security.ReadOnlyRoot},
		Mounts: s.standardMounts(config.Security),
		Linux:  &specs.Linux{Namespaces: s.namespaces(), CgroupsPath: c.cgroup.Path},
	}
	if spec.Process, err = buildProcess(config, image.Config, s.record.Hostname); err != nil {
		return nil, false, err
	}
	root := filepath.Join(c.bundle(), rootDir)
	if spec.Process.User, err = resolveUser(root, image.User, config.Security); err != nil {
		return nil, false, err
	}
	if err := addImageVolumes(spec, root, image.Config.Volumes, config.Mounts); err != nil {
		return nil, false, err
	}
	peer, err := n.pidNamespacePeer(s, config.PIDNamespaceOf)
	if peer != 0 {
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, namespaceOf(peer, specs.PIDNamespace, "pid"))
	} else if !s.record.HostPID {
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: specs.PIDNamespace})
	}
	if c.cgroup.Unified && !config.Security.Privileged {
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: specs.CgroupNamespace})
	}
	return spec, peer != 0 || s.record.HostPID, cmp.Or(err, addMounts(spec, config.Mounts), confine(spec, config.Security, s.grantable()),
		addDevices(spec, config, nodedir.Dir(n.config.Dir)))
}

// pidNamespacePeer returns a process whose PID namespace a new container joins, or 0.
func (n *node) pidNamespacePeer(s *sandbox, targetID string) (int, error) {
	if targetID == "" || s.record.HostPID || s.record.SharePID {
		return s.pausePID, nil
	}
	target, err := n.container(targetID)
	if err != nil {
		return 0, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if target.sandbox != s || target.status.Exited() {
		return 0, fmt.Errorf("the target container %s is not running in this pod", targetID)
	}
	return target.status.PID, nil
}

func buildProcess(config runtime.ContainerConfig, defaults image.Config, hostname string) (*specs.Process, error) {
	command, args := config.Command, config.Args
	if len(command) == 0 {
		if !slices.Equal(defaults.Entrypoint, []string{""}) { // That is how a Dockerfile clears it.
			command = defaults.Entrypoint
		}
		if len(args) == 0 {
			args = defaults.Cmd
		}
	}
	if len(command)+len(args) == 0 {
		return nil, errors.New("no command specified: the image has none, so the container needs one")
	}
	standard := []string{defaultPath, "HOSTNAME=" + hostname}
	if config.TTY {
		standard = append(standard, "TERM=xterm")
	}
	// A nested node may not raise the limit on files, nor lower the score, beyond its own.
	var files unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &files); err != nil {
		return nil, err
	}
	openFiles, score := min(files.Max, maxOpenFiles), max(config.OOMScoreAdj, lowestOOMScore())
	return &specs.Process{
		Args: slices.Concat(command, args), Env: mergeEnv(standard, defaults.Env, config.Env), Terminal: config.TTY,
		Cwd:         path.Join("/", cmp.Or(config.WorkingDir, defaults.WorkingDir)),
		Rlimits:     []specs.POSIXRlimit{{Type: "RLIMIT_NOFILE", Soft: openFiles, Hard: openFiles}},
		OOMScoreAdj: &score,
	}, nil
}

func lowestOOMScore() int {
	// In a user namespace the capability does not count.
	if ownCapabilities().has("SYS_RESOURCE") && !userns.Nested() {
		return -1000
	}
	content, _ := os.ReadFile("/proc/self/oom_score_adj")
	own, _ := strconv.Atoi(strings.TrimSpace(string(content)))
	return own
}

// mergeEnv keeps each name once, with its last value.
func mergeEnv(lists ...[]string) []string {
	var merged []string
	position := map[string]int{}
	for _, entry := range slices.Concat(lists...) {
		name, _, valid := strings.Cut(entry, "=")
		if i, seen := position[name]; valid && seen {
			merged[i] = entry
		} else if valid {
			position[name] = len(merged)
			merged = append(merged, entry)
		}
	}
	return merged
}

// resolveUser looks names and groups up in the image's own files.
func resolveUser(root, imageUser string, security runtime.Security) (specs.User, error) {
	passwd, passwdErr := readImageFile(root, "/etc/passwd")
	group, groupErr := readImageFile(root, "/etc/group")
	if err := errors.Join(passwdErr, groupErr); err != nil {
		return specs.User{}, err
	}
	lookUp := func(who string) (*user.ExecUser, error) {
		return user.GetExecUser(who, nil, bytes.NewReader(passwd), bytes.NewReader(group))
	}
	name, groupName, _ := strings.Cut(imageUser, ":")
	if security.RunAsUser != nil {
		name, groupName = strconv.FormatInt(*security.RunAsUser, 10), ""
	}
	if security.RunAsGroup != nil {
		groupName = strconv.FormatInt(*security.RunAsGroup, 10)
	}
	// Given a group, the library leaves out the user's other groups, so it is asked twice.
	member, err := lookUp(name)
	primary := member
	if err == nil && groupName != "" {
		primary, err = lookUp(name + ":" + groupName)
	}
	if err != nil {
		return specs.User{}, fmt.Errorf("the image's user %q: %w", imageUser, err)
	}
	// The primary group is listed too, or a set-group-ID program could shed it.
	groups := []uint32{uint32(primary.Gid)}
	if !security.StrictGroups {
		for _, id := range member.Sgids {
			groups = append(groups, uint32(id))
		}
	}
	for _, id := range security.SupplementalGroups {
		groups = append(groups, uint32(id))
	}
	slices.Sort(groups)
	return specs.User{UID: uint32(primary.Uid), GID: uint32(primary.Gid), AdditionalGids: slices.Compact(groups)}, nil
}

// readImageFile resolves links within root, and gives nothing for a file that is absent.
func readImageFile(root, name string) ([]byte, error) {
	file, err := securejoin.SecureJoin(root, name)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("the image's %s is not a regular file", name)
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxUsersFile))
}
