package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

const (
	defaultAccount    = "default"
	tokenVolumePrefix = "kube-api-access-"
	tokenMountPath    = "/var/run/secrets/kubernetes.io/serviceaccount"
	// tokenSeconds is the odd lifetime by which a token request shows that it serves an injected volume.
	tokenSeconds = 3607
	// defaultAccountWait is how long a pod waits for a controller to give its new namespace a default account.
	defaultAccountWait = 2 * time.Second
)

// serviceAccount gives each pod an account, with that account's token and pull secrets.
type serviceAccount struct {
	accounts client.Typed[*corev1.ServiceAccount]
}

func newServiceAccount(config Config) k8sadmission.Interface {
	s := serviceAccount{client.ServiceAccounts.On(config.Client)}
	return plugin{mutate: onCreate(s.equip), validate: s.validate}
}

func (s serviceAccount) equip(ctx context.Context, namespace string, pod *corev1.Pod) error {
	if isMirror(pod) {
		return nil
	}
	if pod.Spec.ServiceAccountName == "" {
		pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = defaultAccount, defaultAccount
	}
	account, err := s.lookUp(ctx, namespace, pod.Spec.ServiceAccountName)
	if err != nil {
		return err
	}
	if ptr.Deref(pod.Spec.AutomountServiceAccountToken, ptr.Deref(account.AutomountServiceAccountToken, true)) {
		mountToken(&pod.Spec)
	}
	if len(pod.Spec.ImagePullSecrets) == 0 {
		pod.Spec.ImagePullSecrets = slices.Clone(account.ImagePullSecrets)
	}
	return checkMountable(account, secretUses(&pod.Spec))
}

func (s serviceAccount) validate(ctx context.Context, a k8sadmission.Attributes) error {
	pod, isNew := written[*corev1.Pod](a, k8sadmission.Create)
	var uses []secretUse
	switch {
	case isNew && isMirror(pod):
		return forbidden(a, checkMirror(&pod.Spec))
	case isNew:
		uses = secretUses(&pod.Spec)
	case pod != nil && a.GetSubresource() == "ephemeralcontainers":
		uses = ephemeralSecretUses(&pod.Spec)
	default:
		return nil
	}
	if pod.Spec.ServiceAccountName == "" {
		return forbidden(a, fmt.Errorf("no service account specified for pod %s/%s", a.GetNamespace(), pod.Name))
	}
	account, err := s.lookUp(ctx, a.GetNamespace(), pod.Spec.ServiceAccountName)
	if err != nil {
		return forbidden(a, err)
	}
	return forbidden(a, checkMountable(account, uses))
}

func isMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

func (s serviceAccount) lookUp(ctx context.Context, namespace, name string) (*corev1.ServiceAccount, error) {
	account, err := s.accounts.Get(ctx, namespace, name)
	if apierrors.IsNotFound(err) && name == defaultAccount {
		if err = s.awaitDefault(ctx, namespace); err == nil {
			account, err = s.accounts.Get(ctx, namespace, name)
		}
	}
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("serviceaccount %q not found", name)
	}
	if err != nil {
		return nil, fmt.Errorf("error looking up service account %s/%s: %w", namespace, name, err)
	}
	return account, nil
}

// awaitDefault returns once the namespace has its default account, or the wait is over.
func (s serviceAccount) awaitDefault(ctx context.Context, namespace string) error {
	ctx, stop := context.WithTimeout(ctx, defaultAccountWait)
	defer stop()
	err := s.accounts.Subscribe(ctx, func(_, account *corev1.ServiceAccount) {
		if account != nil && account.Namespace == namespace && account.Name == defaultAccount {
			stop()
		}
	})
	if err != nil && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// mountToken leaves alone a container that has something else at the token's path.
func mountToken(spec *corev1.PodSpec) {
	existing := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, tokenVolumePrefix) })
	name := tokenVolumePrefix + rand.String(5)
	if existing >= 0 {
		name = spec.Volumes[existing].Name
	}
	mounted := false
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == tokenMountPath }) {
				c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, ReadOnly: true, MountPath: tokenMountPath})
				mounted = true
			}
		}
	}
	if mounted && existing < 0 {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Projected: tokenProjection()}})
	}
}

func tokenProjection() *corev1.ProjectedVolumeSource {
	return &corev1.ProjectedVolumeSource{
		DefaultMode: ptr.To(corev1.ProjectedVolumeSourceDefaultMode),
		Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: ptr.To[int64](tokenSeconds)}},
			{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
				Items:                []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
			}},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
				{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"}},
			}}},
		},
	}
}
