package volume

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

const (
	maxTokenAge = 24 * time.Hour
	// maxProjectedBytes bounds a volume that names one large key thousands of times.
	maxProjectedBytes = 64 << 20
)

// projector gathers the files of one volume.
type projector struct {
	set     *Set
	sources podenv.Sources
	volume  string
	mode    int32
	files   map[string]file
	size    int
}

func (p *projector) add(name string, data []byte, mode *int32) error {
	if p.size += len(data); p.size > maxProjectedBytes {
		return fmt.Errorf("the volume's files come to more than %d MiB: spread them over several volumes", maxProjectedBytes>>20)
	}
	p.files[path.Clean(name)] = file{data: string(data), mode: fs.FileMode(ptr.Deref(mode, p.mode)), owner: noOwner}
	return nil
}

func (p *projector) project(ctx context.Context, source corev1.VolumeProjection) error {
	switch {
	case source.ConfigMap != nil:
		ref := source.ConfigMap
		configMap, err := p.sources.ConfigMap(ctx, ref.Name, ref.Optional)
		if configMap == nil {
			return err
		}
		data := map[string][]byte{}
		maps.Copy(data, configMap.BinaryData)
		for key, value := range configMap.Data {
			data[key] = []byte(value)
		}
		return p.addKeys(data, ref.Items, ref.Optional, "configmap references non-existent config key")
	case source.Secret != nil:
		ref := source.Secret
		secret, err := p.sources.Secret(ctx, ref.Name, ref.Optional)
		if secret == nil {
			return err
		}
		return p.addKeys(secret.Data, ref.Items, ref.Optional, "references non-existent secret key")
	case source.DownwardAPI != nil:
		return p.addFacts(source.DownwardAPI.Items)
	case source.ServiceAccountToken != nil:
		return p.addToken(ctx, source.ServiceAccountToken)
	case source.ClusterTrustBundle != nil:
		return p.addTrustAnchors(ctx, source.ClusterTrustBundle)
	}
	return nil
}

func (p *projector) addKeys(data map[string][]byte, items []corev1.KeyToPath, optional *bool, complaint string) error {
	if len(items) == 0 {
		for key, value := range data {
			if err := p.add(key, value, nil); err != nil {
				return err
			}
		}
	}
	for _, item := range items {
		if value, found := data[item.Key]; found {
			if err := p.add(item.Path, value, item.Mode); err != nil {
				return err
			}
		} else if !ptr.Deref(optional, false) {
			return fmt.Errorf("%s: %s", complaint, item.Key)
		}
	}
	return nil
}

func (p *projector) addFacts(items []corev1.DownwardAPIVolumeFile) error {
	for _, item := range items {
		var value string
		var err error
		if item.FieldRef != nil {
			value, err = p.sources.Field(item.FieldRef.FieldPath)
		} else if item.ResourceFieldRef != nil {
			value, err = p.sources.Resource(item.ResourceFieldRef, "")
		}
		if err == nil {
			err = p.add(item.Path, []byte(value), item.Mode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// token is a service account token that is bound to the pod.
type token struct {
	text                         string
	issuedAt, renewAt, expiresAt time.Time
}

// due is also true if the clock was set back, for the API refuses a token from the future.
func (t token) due(now time.Time) bool { return !now.Before(t.renewAt) || now.Before(t.issuedAt) }

// addToken makes the file private if the pod says who is to read it.
func (p *projector) addToken(ctx context.Context, source *corev1.ServiceAccountTokenProjection) error {
	pod, key := p.sources.Pod, path.Join(p.volume, source.Path)
	held := p.set.tokens[key]
	if now := time.Now(); held.due(now) {
		fresh, err := requestToken(ctx, p.set.client, pod, source)
		if err == nil {
			held = fresh
		} else if now.Before(held.expiresAt) {
			held.issuedAt, held.renewAt = now, now.Add(10*time.Second)
		} else {
			delete(p.set.tokens, key)
			return fmt.Errorf("failed to fetch token: %w", err)
		}
		p.set.tokens[key] = held
	}
	entry := file{data: held.text, mode: fs.FileMode(p.mode), owner: soleUser(pod)}
	if entry.owner != noOwner || fsGroup(pod) != noOwner {
		entry.mode = 0o600
	}
	p.files[path.Clean(source.Path)] = entry
	return nil
}

func requestToken(ctx context.Context, c client.Interface, pod *corev1.Pod, source *corev1.ServiceAccountTokenProjection) (token, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: source.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: client.Pods.Kind, Name: pod.Name, UID: pod.UID},
	}}
	if source.Audience != "" {
		request.Spec.Audiences = []string{source.Audience}
	}
	answer, err := client.ServiceAccounts.On(c).Post(ctx, "token", pod.Namespace, pod.Spec.ServiceAccountName, request)
	if err != nil {
		return token{}, err
	}
	status := answer.(*authenticationv1.TokenRequest).Status
	life := time.Until(status.ExpirationTimestamp.Time)
	now := time.Now().Round(0) // by the wall clock, which goes on while a laptop sleeps
	return token{text: status.Token, issuedAt: now, renewAt: now.Add(min(life/5*4, maxTokenAge)), expiresAt: status.ExpirationTimestamp.Time}, nil
}

// soleUser is the user as which all of a pod's containers run, or noOwner if that is not known to be one.
func soleUser(pod *corev1.Pod) int {
	podWide := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{}).RunAsUser
	user := noOwner
	for _, m := range lifecycle.Members(pod) {
		own := cmp.Or(ptr.Deref(m.SecurityContext, corev1.SecurityContext{}).RunAsUser, podWide)
		if m.Role == lifecycle.Ephemeral {
			continue
		}
		if own == nil || user != noOwner && user != int(*own) {
			return noOwner
		}
		user = int(*own)
	}
	return user
}

func fsGroup(pod *corev1.Pod) int {
	return int(ptr.Deref(ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{}).FSGroup, int64(noOwner)))
}
