package join

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/membership"
)

// answerTimeout is for a few requests, on a link whose first servers may be dead.
const answerTimeout = 20 * time.Second

// Probe fails unless a server accepts the node's certificate, and has the settings for it.
func (l *Link) Probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	core, err := coreclient.NewForConfig(l.RESTConfig())
	if err == nil {
		_, err = core.ConfigMaps(metav1.NamespacePublic).Get(ctx, membership.SettingsName, metav1.GetOptions{})
	}
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the cluster refuses node %s (%w), which was removed or whose certificate has expired: "+
			"delete its Node if there is one, and join again with a new token", l.Node(), err)
	}
	return err
}

// Await returns once Probe passes or the node is refused. If the first try fails, it tells waiting why.
func (l *Link) Await(ctx context.Context, waiting func(cause error)) error {
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		err := l.Probe(ctx)
		if err == nil || apierrors.IsUnauthorized(err) {
			return true, err
		}
		if waiting != nil && ctx.Err() == nil {
			waiting(err)
			waiting = nil
		}
		return false, nil
	})
}

// Leave has the cluster remove the node, and returns once the node is no longer let in or no longer there.
func (l *Link) Leave(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	core, err := coreclient.NewForConfig(l.RESTConfig())
	if err != nil {
		return err
	}
	request := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, membership.LeavingAnnotation)
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		_, err := core.Nodes().Patch(ctx, l.Node(), types.MergePatchType, request, metav1.PatchOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsUnauthorized(err) {
			return true, nil
		}
		return false, err
	})
}
