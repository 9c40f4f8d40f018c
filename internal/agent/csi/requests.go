package csi

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const contextPrefix = "csi.storage.k8s.io/"

// source describes an inline volume in the terms of a persistent one.
func (a *attempt) source() *corev1.CSIPersistentVolumeSource {
	if !a.Inline {
		return a.wish.Volume.Spec.CSI
	}
	inline := a.wish.Inline.CSI
	source := &corev1.CSIPersistentVolumeSource{FSType: ptr.Deref(inline.FSType, ""), VolumeAttributes: inline.VolumeAttributes}
	if ref := inline.NodePublishSecretRef; ref != nil {
		source.NodePublishSecretRef = &corev1.SecretReference{Namespace: a.Pod.Namespace, Name: ref.Name}
	}
	return source
}

func (a *attempt) readOnly() bool { return a.wish.ReadOnly || a.source().ReadOnly }

func (a *attempt) publishRequest(ctx context.Context, policy storagev1.CSIDriverSpec) (*spec.NodePublishVolumeRequest, error) {
	secrets, err := a.secret(ctx, a.source().NodePublishSecretRef)
	if err != nil {
		return nil, err
	}
	attributes, err := a.volumeContext(ctx, policy)
	return &spec.NodePublishVolumeRequest{
		VolumeId: a.Handle, StagingTargetPath: a.stagingPath(), TargetPath: a.driver.plugin.Path(a.target(a.manager.Dir)),
		VolumeCapability: a.capability(), Readonly: a.readOnly(), Secrets: secrets, VolumeContext: attributes,
	}, err
}

func (a *attempt) capability() *spec.VolumeCapability {
	capability := &spec.VolumeCapability{AccessMode: &spec.VolumeCapability_AccessMode{Mode: a.accessMode()}}
	if a.Block {
		capability.AccessType = &spec.VolumeCapability_Block{Block: &spec.VolumeCapability_BlockVolume{}}
		return capability
	}
	mount := &spec.VolumeCapability_MountVolume{FsType: a.source().FSType}
	if !a.Inline {
		mount.MountFlags = a.wish.Volume.Spec.MountOptions
	}
	if security := a.wish.Pod.Spec.SecurityContext; security != nil && security.FSGroup != nil && a.driver.can(spec.NodeServiceCapability_RPC_VOLUME_MOUNT_GROUP) {
		mount.VolumeMountGroup = strconv.FormatInt(*security.FSGroup, 10)
	}
	capability.AccessType = &spec.VolumeCapability_Mount{Mount: mount}
	return capability
}

// accessMode goes by the volume's first.
func (a *attempt) accessMode() spec.VolumeCapability_AccessMode_Mode {
	mode := corev1.ReadWriteOnce
	if !a.Inline && len(a.wish.Volume.Spec.AccessModes) > 0 {
		mode = a.wish.Volume.Spec.AccessModes[0]
	}
	switch {
	case mode == corev1.ReadOnlyMany:
		return spec.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY
	case mode == corev1.ReadWriteMany:
		return spec.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER
	case !a.driver.can(spec.NodeServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER):
		return spec.VolumeCapability_AccessMode_SINGLE_NODE_WRITER
	case mode == corev1.ReadWriteOncePod:
		return spec.VolumeCapability_AccessMode_SINGLE_NODE_SINGLE_WRITER
	}
	return spec.VolumeCapability_AccessMode_SINGLE_NODE_MULTI_WRITER
}

// volumeContext lets the node's word about the pod override the attributes, which the pod's author may have written.
func (a *attempt) volumeContext(ctx context.Context, policy storagev1.CSIDriverSpec) (map[string]string, error) {
	attributes, pod := map[string]string{}, a.wish.Pod
	maps.Copy(attributes, a.source().VolumeAttributes)
	if ptr.Deref(policy.PodInfoOnMount, false) {
		for key, value := range map[string]string{
			"pod.name": pod.Name, "pod.namespace": pod.Namespace, "pod.uid": string(pod.UID),
			"serviceAccount.name": pod.Spec.ServiceAccountName, "ephemeral": strconv.FormatBool(a.Inline),
		} {
			attributes[contextPrefix+key] = value
		}
	}
	if len(policy.TokenRequests) == 0 {
		return attributes, nil
	}
	tokens := map[string]authenticationv1.TokenRequestStatus{}
	for _, wanted := range policy.TokenRequests {
		source := &corev1.ServiceAccountTokenProjection{Audience: wanted.Audience, ExpirationSeconds: wanted.ExpirationSeconds}
		text, expiresAt, err := a.tokens.Get(ctx, a.manager.Client, pod, source)
		if err != nil {
			return nil, fmt.Errorf("cannot get a token for the audience %q: %w", wanted.Audience, err)
		}
		tokens[wanted.Audience] = authenticationv1.TokenRequestStatus{Token: text, ExpirationTimestamp: metav1.NewTime(expiresAt)}
	}
	encoded, err := json.Marshal(tokens)
	attributes[contextPrefix+"serviceAccount.tokens"] = string(encoded)
	return attributes, err
}
