package csi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/volume"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

const (
	// slowCall is how long a driver may be silent before the pod is told.
	slowCall    = 10 * time.Second
	callTimeout = 2 * time.Minute
)

// attempt is one try to bring a use in line with what its pod wants.
type attempt struct {
	*use
	manager *Manager
	shared  *shared
	driver  *driver // nil if it is not registered

	// These are the use's, as the attempt began.
	wish                 *volume.DriverRequest
	wasReady, askedAgain bool

	// reason and step say how to report a failure now.
	reason, step string
}

func (a *attempt) warn(cause any) {
	a.manager.Events.Warning(a.Pod, a.reason, "%s failed for volume %q : %v", a.step, a.Name, cause)
}

// conclude reports a failure, and arranges for the next try.
func (a *attempt) conclude(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		a.failures, a.retryAt = 0, time.Time{}
		return
	}
	a.warn(err)
	a.retryAt = time.Now().Add(min(firstRetry<<min(a.failures, 16), lastRetry))
	a.failures++
	a.manager.due.AddAt(a.ID, a.retryAt)
}

func (a *attempt) needDriver() error {
	if a.driver == nil {
		return errors.New("driver name " + a.Driver + " not found in the list of registered CSI drivers")
	}
	return nil
}

// call makes a call whose answer holds nothing of use.
func call[Request, Response any](ctx context.Context, a *attempt, method func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reason, step := a.reason, a.step
	defer time.AfterFunc(slowCall, func() {
		a.manager.Events.Warning(a.Pod, reason, "%s for volume %q : the CSI driver %s has not answered in %v; still waiting", step, a.Name, a.Driver, slowCall)
	}).Stop()
	_, err := method(ctx, request)
	return err
}

// secret returns the contents of a Secret for a driver, or nil for no reference.
func (a *attempt) secret(ctx context.Context, ref *corev1.SecretReference) (map[string]string, error) {
	if ref == nil {
		return nil, nil
	}
	secret, err := client.Secrets.On(a.manager.Client).Get(ctx, ref.Namespace, ref.Name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the Secret %s/%s: %w", ref.Namespace, ref.Name, err)
	}
	contents := map[string]string{}
	for key, value := range secret.Data {
		contents[key] = string(value)
	}
	return contents, nil
}
