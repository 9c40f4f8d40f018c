package volume

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// Tokens holds one pod's service account tokens for a driver. The zero value is empty.
type Tokens struct{ byAudience map[string]token }

// Get returns the token that is held for an audience, or a new one if that is due for renewal.
func (t *Tokens) Get(ctx context.Context, c client.Interface, pod *corev1.Pod, source *corev1.ServiceAccountTokenProjection) (text string, expiresAt time.Time, err error) {
	held := t.byAudience[source.Audience]
	if held.due(time.Now()) {
		if held, err = requestToken(ctx, c, pod, source); err != nil {
			return "", time.Time{}, err
		}
		if t.byAudience == nil {
			t.byAudience = map[string]token{}
		}
		t.byAudience[source.Audience] = held
	}
	return held.text, held.expiresAt, nil
}
