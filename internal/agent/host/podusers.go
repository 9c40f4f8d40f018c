package host

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/moby/sys/user"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/userns"
)

const (
	idsPerPod = 1 << 16
	// firstPodID is above the ids that directory services, and systemd for its containers, give out.
	firstPodID = 0x7000_0000
	// rangeFile, in a pod's folder, holds the first of its ids on the host.
	rangeFile = "first-id"
)

// users gives a pod with hostUsers: false a range of ids that no other pod has. It keeps that for as long as its folder.
func (s *site) users(pod *corev1.Pod) (runtime.IDRange, error) {
	if ptr.Deref(pod.Spec.HostUsers, true) {
		return runtime.IDRange{}, nil
	}
	s.choosingIDs.Lock()
	defer s.choosingIDs.Unlock()
	if first := firstIDOf(s.dir); first != 0 {
		return runtime.IDRange{First: uint32(first), Count: idsPerPod}, nil
	}
	taken, err := s.takenIDs()
	if err != nil {
		return runtime.IDRange{}, err
	}
	for first := int64(firstPodID); first+idsPerPod <= math.MaxInt32; first += idsPerPod {
		if !slices.ContainsFunc(taken, func(r user.SubID) bool { return first < r.SubID+r.Count && r.SubID < first+idsPerPod }) {
			err := cmp.Or(os.MkdirAll(s.dir, 0o750), durable.WriteFile(filepath.Join(s.dir, rangeFile), strconv.AppendInt(nil, first, 10)))
			return runtime.IDRange{First: uint32(first), Count: idsPerPod}, err
		}
	}
	return runtime.IDRange{}, fmt.Errorf("no ids from %d up are free for the pod's user namespace: delete finished pods, or narrow the ranges in /etc/subuid and /etc/subgid", firstPodID)
}

func firstIDOf(podDir string) int64 {
	return int64(number(fieldOf(filepath.Join(podDir, rangeFile), "")))
}

// takenIDs lists the ranges of the other pods, and those of the machine's users.
func (m *machine) takenIDs() ([]user.SubID, error) {
	users, _ := user.ParseSubIDFile("/etc/subuid") // There may be no such files.
	groups, _ := user.ParseSubIDFile("/etc/subgid")
	taken := append(users, groups...)
	pods, err := os.ReadDir(podsDir(m.config.Dir))
	for _, pod := range pods {
		taken = append(taken, user.SubID{SubID: firstIDOf(filepath.Join(podsDir(m.config.Dir), pod.Name())), Count: idsPerPod})
	}
	return taken, err
}

// checkOwners fails if a rootless node lacks a user or the group that may come to own the pod's volumes.
func checkOwners(pod *corev1.Pod) error {
	shared := podSecurity(pod)
	for _, m := range lifecycle.Members(pod) {
		if id := cmp.Or(containerSecurity(m).RunAsUser, shared.RunAsUser); id != nil && m.Role != lifecycle.Ephemeral {
			if err := userns.CheckUser(*id); err != nil {
				return err
			}
		}
	}
	if shared.FSGroup == nil {
		return nil
	}
	return userns.CheckGroup(*shared.FSGroup)
}
