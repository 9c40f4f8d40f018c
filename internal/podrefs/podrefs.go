// Package podrefs finds what a pod's containers use: volumes, and the ConfigMaps and Secrets behind files and variables.
package podrefs

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

// The kinds of a Read.
const (
	ConfigMap = "ConfigMap"
	Secret    = "Secret"
)

// A Read is one place where a pod names an object of its namespace.
type Read struct {
	Kind, Name string
	// Keys are those that it asks for. None means all.
	Keys     []string
	Optional bool
	// The place is a Volume, a Variable of a Container, or with only Container set, that one's envFrom.
	Volume, Container, Variable string
}

// Reads lists those of the volumes, and then those of each container.
func Reads(pod *corev1.Pod) (reads []Read) {
	add := func(place Read, kind, name string, optional *bool, items ...corev1.KeyToPath) {
		place.Kind, place.Name, place.Optional = kind, name, ptr.Deref(optional, false)
		for _, item := range items {
			place.Keys = append(place.Keys, item.Key)
		}
		reads = append(reads, place)
	}
	for _, v := range pod.Spec.Volumes {
		sources, _ := Projections(v)
		for _, source := range sources {
			if ref := source.Secret; ref != nil {
				add(Read{Volume: v.Name}, Secret, ref.Name, ref.Optional, ref.Items...)
			}
			if ref := source.ConfigMap; ref != nil {
				add(Read{Volume: v.Name}, ConfigMap, ref.Name, ref.Optional, ref.Items...)
			}
		}
	}
	for c := range podspec.Containers(&pod.Spec) {
		for _, source := range c.EnvFrom {
			if ref := source.SecretRef; ref != nil {
				add(Read{Container: c.Name}, Secret, ref.Name, ref.Optional)
			}
			if ref := source.ConfigMapRef; ref != nil {
				add(Read{Container: c.Name}, ConfigMap, ref.Name, ref.Optional)
			}
		}
		for _, variable := range c.Env {
			place, source := Read{Container: c.Name, Variable: variable.Name}, ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
			if ref := source.SecretKeyRef; ref != nil {
				add(place, Secret, ref.Name, ref.Optional, corev1.KeyToPath{Key: ref.Key})
			}
			if ref := source.ConfigMapKeyRef; ref != nil {
				add(place, ConfigMap, ref.Name, ref.Optional, corev1.KeyToPath{Key: ref.Key})
			}
		}
	}
	return reads
}

// Projections describes a configMap, secret, downwardAPI or projected volume in the terms of the last of these, with
// the default mode of its files. Both are nil for the other kinds.
func Projections(v corev1.Volume) (sources []corev1.VolumeProjection, mode *int32) {
	switch {
	case v.Projected != nil:
		sources, mode = v.Projected.Sources, v.Projected.DefaultMode
	case v.ConfigMap != nil:
		source := &corev1.ConfigMapProjection{LocalObjectReference: v.ConfigMap.LocalObjectReference, Items: v.ConfigMap.Items, Optional: v.ConfigMap.Optional}
		sources, mode = []corev1.VolumeProjection{{ConfigMap: source}}, v.ConfigMap.DefaultMode
	case v.Secret != nil:
		source := &corev1.SecretProjection{Items: v.Secret.Items, Optional: v.Secret.Optional}
		source.Name = v.Secret.SecretName
		sources, mode = []corev1.VolumeProjection{{Secret: source}}, v.Secret.DefaultMode
	case v.DownwardAPI != nil:
		source := &corev1.DownwardAPIProjection{Items: v.DownwardAPI.Items}
		sources, mode = []corev1.VolumeProjection{{DownwardAPI: source}}, v.DownwardAPI.DefaultMode
	default:
		return nil, nil
	}
	return sources, new(ptr.Deref(mode, corev1.ProjectedVolumeSourceDefaultMode))
}

// UsesVolume reports whether a container has a volume, as a mount or as a device. No other is attached or set up.
func UsesVolume(pod *corev1.Pod, name string) bool {
	for c := range podspec.Containers(&pod.Spec) {
		if slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == name }) ||
			slices.ContainsFunc(c.VolumeDevices, func(device corev1.VolumeDevice) bool { return device.Name == name }) {
			return true
		}
	}
	return false
}
