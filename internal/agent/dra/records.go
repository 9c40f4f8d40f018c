package dra

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent/checkpoint"
	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
)

// record is a claim that its drivers may have prepared. It is on disk before they are asked to.
type record struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	Pods      []types.UID `json:"pods"`
	Drivers   []string    `json:"drivers"`
	// Exclusive names, as driver/pool/device, what no other claim may have meanwhile.
	Exclusive []string `json:"exclusive,omitempty"`
	Devices   []device `json:"devices,omitempty"`

	prepared bool // by this process: a reboot may have undone what an earlier one did
}

// device is what a driver has prepared.
type device struct {
	Requests []string `json:"requests,omitempty"` // none means all
	CDI      []string `json:"cdi,omitempty"`
}

func newRecord(claim *v1beta1.ResourceClaim) *record {
	r := &record{Namespace: claim.Namespace, Name: claim.Name}
	for _, result := range claim.Status.Allocation.Devices.Results {
		if !slices.Contains(r.Drivers, result.Driver) {
			r.Drivers = append(r.Drivers, result.Driver)
		}
	}
	for _, result := range podclaims.Exclusive(claim.Status.Allocation) {
		r.Exclusive = append(r.Exclusive, result.Driver+"/"+result.Pool+"/"+result.Device)
	}
	return r
}

// takeTurn waits until nobody else works on a claim.
func (m *Manager) takeTurn(ctx context.Context, claim types.UID) (done func(), err error) {
	for {
		m.mu.Lock()
		other := m.busy[claim]
		if other == nil {
			m.busy[claim] = make(chan struct{})
		}
		m.mu.Unlock()
		if other == nil {
			return func() {
				m.mu.Lock()
				defer m.mu.Unlock()
				close(m.busy[claim])
				delete(m.busy, claim)
			}, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// update changes the records and saves them.
func (m *Manager) update(change func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := change(); err != nil {
		return err
	}
	return checkpoint.Save(m.file, m.claims)
}

// checkFree needs the lock. The API gives devices away as soon as their pod is deleted by force, while its containers
// may still have them.
func (m *Manager) checkFree(uid types.UID, wanted *record) error {
	for otherUID, other := range m.claims {
		inTheWay := slices.ContainsFunc(wanted.Exclusive, func(name string) bool { return slices.Contains(other.Exclusive, name) })
		if otherUID == uid {
			inTheWay = !slices.Equal(other.Exclusive, wanted.Exclusive) || !slices.Equal(other.Drivers, wanted.Drivers)
		}
		if inTheWay {
			m.waited = true
			return fmt.Errorf("waiting until claim %s/%s is unprepared, which still has %v", other.Namespace, other.Name, other.Exclusive)
		}
	}
	return nil
}

// claimsOf lists the claims that are recorded for a pod.
func (m *Manager) claimsOf(pod types.UID) (claims []types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for uid, r := range m.claims {
		if slices.Contains(r.Pods, pod) {
			claims = append(claims, uid)
		}
	}
	return claims
}

// Holds reports whether Unprepare has anything to do for a pod.
func (m *Manager) Holds(pod types.UID) bool { return len(m.claimsOf(pod)) > 0 }

// Pods lists those for which it has.
func (m *Manager) Pods() (pods []types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.claims {
		pods = append(pods, r.Pods...)
	}
	return pods
}

// CDIDevices names the devices of the claims and requests that a container is granted.
func (m *Manager) CDIDevices(pod *corev1.Pod, container *corev1.Container) (names []string, err error) {
	for _, entry := range pod.Spec.ResourceClaims {
		claim, _ := podclaims.Name(pod, entry)
		for _, grant := range container.Resources.Claims {
			if grant.Name != entry.Name || claim == "" {
				continue
			}
			devices, found := m.devicesOf(pod.UID, claim)
			if !found {
				return nil, fmt.Errorf("claim %s is not prepared on this node: delete the pod", claim)
			}
			for _, d := range devices {
				if grant.Request == "" || len(d.Requests) == 0 || slices.Contains(d.Requests, grant.Request) {
					names = append(names, d.CDI...)
				}
			}
		}
	}
	return withoutRepeats(names), nil
}

func (m *Manager) devicesOf(pod types.UID, claim string) (devices []device, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.claims {
		if r.Name == claim && slices.Contains(r.Pods, pod) {
			return r.Devices, true
		}
	}
	return nil, false
}

// withoutRepeats keeps the order, in which the devices' edits apply.
func withoutRepeats(names []string) (unique []string) {
	for _, name := range names {
		if !slices.Contains(unique, name) {
			unique = append(unique, name)
		}
	}
	return unique
}
