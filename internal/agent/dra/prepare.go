package dra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	drav1 "k8s.io/kubelet/pkg/apis/dra/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
)

// Prepare has each of a pod's claims prepared, unless it is for another pod already.
func (m *Manager) Prepare(ctx context.Context, pod *corev1.Pod) error {
	claims, err := podclaims.ReadReserved(ctx, pod, client.ResourceClaims.On(m.node.Client).GetLatest)
	if err != nil {
		return err
	}
	for _, claim := range claims {
		if err := m.prepare(ctx, claim.UID, newRecord(claim), pod.UID); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) prepare(ctx context.Context, uid types.UID, r *record, pod types.UID) error {
	done, err := m.takeTurn(ctx, uid)
	if err != nil {
		return err
	}
	defer done()
	// A pod must not be left waiting to unprepare with a driver that was never there.
	for _, name := range r.Drivers {
		if _, err := m.driver(name); err != nil {
			return err
		}
	}
	err = m.update(func() error {
		if err := m.checkFree(uid, r); err != nil {
			return err
		}
		if m.claims[uid] == nil {
			m.claims[uid] = r
		}
		if r = m.claims[uid]; !slices.Contains(r.Pods, pod) {
			r.Pods = append(r.Pods, pod)
		}
		return nil
	})
	if err != nil || r.prepared {
		return err
	}
	var devices []device
	for _, name := range r.Drivers {
		prepared, err := m.askToPrepare(ctx, name, r.reference(uid))
		if err != nil {
			return err
		}
		for _, d := range prepared {
			devices = append(devices, device{Requests: mainRequests(d.RequestNames), CDI: d.CdiDeviceIds})
		}
	}
	return m.update(func() error {
		r.Devices, r.prepared = devices, true
		return nil
	})
}

// mainRequests cuts request/subrequest down to the request, which is what a container names.
func mainRequests(names []string) (requests []string) {
	for _, name := range names {
		request, _, _ := strings.Cut(name, "/")
		requests = append(requests, request)
	}
	return requests
}

func (r *record) reference(uid types.UID) *drav1.Claim {
	return &drav1.Claim{Namespace: r.Namespace, Name: r.Name, Uid: string(uid)}
}

func (m *Manager) askToPrepare(ctx context.Context, name string, claim *drav1.Claim) ([]*drav1.Device, error) {
	driver, err := m.driver(name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	response, err := driver.NodePrepareResources(ctx, &drav1.NodePrepareResourcesRequest{Claims: []*drav1.Claim{claim}})
	answer := response.GetClaims()[claim.Uid]
	return answer.GetDevices(), outcome("NodePrepareResources", claim, err, answer != nil, answer.GetError())
}

func (m *Manager) askToUnprepare(ctx context.Context, name string, claim *drav1.Claim) error {
	driver, err := m.driver(name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	response, err := driver.NodeUnprepareResources(ctx, &drav1.NodeUnprepareResourcesRequest{Claims: []*drav1.Claim{claim}})
	answer := response.GetClaims()[claim.Uid]
	return outcome("NodeUnprepareResources", claim, err, answer != nil, answer.GetError())
}

func outcome(method string, claim *drav1.Claim, err error, answered bool, complaint string) error {
	switch {
	case err != nil:
		return fmt.Errorf("%s failed: %w", method, err)
	case !answered:
		return fmt.Errorf("%s left out claim %s/%s", method, claim.Namespace, claim.Name)
	case complaint != "":
		return fmt.Errorf("%s failed for claim %s/%s: %s", method, claim.Namespace, claim.Name, complaint)
	}
	return nil
}

// Unprepare takes a pod off its claims, and has those unprepared that it was the last to use.
func (m *Manager) Unprepare(ctx context.Context, pod types.UID) (err error) {
	for _, uid := range m.claimsOf(pod) {
		err = errors.Join(err, m.unprepare(ctx, uid, pod))
	}
	return err
}

func (m *Manager) unprepare(ctx context.Context, uid, pod types.UID) error {
	done, err := m.takeTurn(ctx, uid)
	if err != nil {
		return err
	}
	defer done()
	m.mu.Lock()
	r := m.claims[uid]
	m.mu.Unlock()
	if len(r.Pods) > 1 {
		return m.update(func() error {
			r.Pods = slices.DeleteFunc(r.Pods, func(other types.UID) bool { return other == pod })
			return nil
		})
	}
	r.prepared = false // also if a driver fails half way
	for _, name := range r.Drivers {
		if err := m.askToUnprepare(ctx, name, r.reference(uid)); err != nil {
			return err
		}
	}
	waited := false
	err = m.update(func() error {
		delete(m.claims, uid)
		waited, m.waited = m.waited, false
		return nil
	})
	if waited {
		m.node.RetryPods()
	}
	return err
}
