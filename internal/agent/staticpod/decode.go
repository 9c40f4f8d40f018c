package staticpod

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/auth/node"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

// readFile returns all of a file's pods, or none.
func (s *set) readFile(ctx context.Context, path string) (pods []*corev1.Pod, err error) {
	documents, err := manifest.Read([]string{path})
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, fmt.Errorf("%s holds no pod; to stop its pod, remove it", path)
	}
	for _, document := range documents {
		pod, err := s.decode(ctx, document)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", document.Place(), err)
		}
		pods = append(pods, pod)
	}
	return pods, nil
}

func (s *set) decode(ctx context.Context, document manifest.Document) (*corev1.Pod, error) {
	if stated := document.Object.GroupVersionKind(); stated != client.Pods.GroupVersionKind() {
		return nil, fmt.Errorf("this is a %s of %s: only a Pod of v1 can be static; use --apply for the rest", stated.Kind, stated.GroupVersion())
	}
	// The hash is of what the user wrote, so that neither a comment nor a later version's defaults restart the pod.
	text, err := json.Marshal(document.Object.Object)
	if err != nil {
		return nil, err
	}
	var written corev1.Pod
	complaints, err := codec.DecodeJSON(text, &written, true)
	if err = errors.Join(append(complaints, err)...); err != nil {
		return nil, err
	}
	if written.Name == "" {
		return nil, errors.New("a static pod needs metadata.name")
	}
	sum := sha256.Sum256(append(text, s.Node...))
	pod := s.place(&written, hex.EncodeToString(sum[:16]))
	podspec.DefaultPod(s.Release, pod)
	request := &kinds.Request{Settings: &kinds.Settings{Release: s.Release}, Context: ctx, GroupVersion: corev1.SchemeGroupVersion}
	podspec.DropGated(request, &pod.Spec, nil)
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: podspec.QOSClass(&pod.Spec)}
	invalid := apivalidation.ValidateObjectMeta(&pod.ObjectMeta, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	if invalid = append(invalid, podspec.ValidatePod(request, pod, nil)...); len(invalid) > 0 {
		return nil, invalid.ToAggregate()
	}
	return pod, checkSelfContained(pod)
}

// place binds a pod to the node. It drops the metadata of a manifest that was saved from a cluster.
func (s *set) place(written *corev1.Pod, hash string) *corev1.Pod {
	pod := &corev1.Pod{Spec: written.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: written.Name + "-" + s.Node, Namespace: cmp.Or(written.Namespace, metav1.NamespaceDefault), UID: types.UID(hash),
		Labels: written.Labels, Annotations: written.Annotations,
	}}
	delete(pod.Annotations, corev1.MirrorPodAnnotationKey)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, hashAnnotation, hash)
	pod.Annotations[sourceAnnotation], pod.Annotations[seenAnnotation] = "file", time.Now().Format("2006-01-02T15:04:05.000000000Z07:00")
	pod.Spec.NodeName = s.Node
	if stays := (corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}); !slices.Contains(pod.Spec.Tolerations, stays) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, stays)
	}
	return pod
}

// checkSelfContained refuses what a node is not allowed to read for a pod of its own making.
func checkSelfContained(pod *corev1.Pod) error {
	used := node.ReferencesOf(pod)
	if pod.Spec.ServiceAccountName != "" || len(used.Secrets)+len(used.ConfigMaps)+len(used.VolumeClaims)+len(pod.Spec.ResourceClaims) > 0 {
		return errors.New("a static pod cannot use a service account, Secret, ConfigMap or claim; use hostPath volumes, or a DaemonSet")
	}
	return nil
}
