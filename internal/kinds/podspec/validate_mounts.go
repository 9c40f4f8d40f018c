package podspec

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func climbs(path string) bool { return slices.Contains(strings.Split(path, "/"), "..") }

// ValidateNoBacksteps refuses a file path that has ".." in it.
func ValidateNoBacksteps(file string, path *field.Path) field.ErrorList {
	if climbs(file) {
		return field.ErrorList{field.Invalid(path, file, "must not contain '..'")}
	}
	return nil
}

// descendingPath refuses a file path that could leave the folder it is relative to.
func (c *checker) descendingPath(path *field.Path, file string) {
	if strings.HasPrefix(file, "/") {
		c.Invalid(path, file, "must be a relative path")
	}
	c.Add(ValidateNoBacksteps(file, path)...)
}

func (c *checker) mounts(path *field.Path, container *corev1.Container) {
	devices := map[string]string{}
	for _, device := range container.VolumeDevices {
		devices[device.Name] = device.DevicePath
	}
	devicePaths, mountPaths := slices.Collect(maps.Values(devices)), seen{}
	for i, mount := range container.VolumeMounts {
		name, mountPath := path.Index(i).Child("name"), path.Index(i).Child("mountPath")
		c.Require(name, mount.Name)
		if c.volumes[mount.Name] == nil {
			c.Add(field.NotFound(name, mount.Name))
		}
		c.Require(mountPath, mount.MountPath)
		if mountPaths.again(mount.MountPath) {
			c.Invalid(mountPath, mount.MountPath, "must be unique")
		}
		if _, isDevice := devices[mount.Name]; isDevice {
			c.Invalid(name, mount.Name, "must not already exist in volumeDevices")
		}
		if slices.Contains(devicePaths, mount.MountPath) {
			c.Invalid(mountPath, mount.MountPath, "must not already exist as a path in volumeDevices")
		}
		c.subPaths(path, i, mount)
		c.propagation(path.Child("mountPropagation"), mount.MountPropagation, container.SecurityContext)
		c.recursiveReadOnly(path.Child("recursiveReadOnly"), mount)
	}
}

func (c *checker) subPaths(path *field.Path, index int, mount corev1.VolumeMount) {
	if volume := c.volumes[mount.Name]; volume != nil && volume.Image != nil {
		refuse := func(string) []string { return []string{"not allowed in image volume sources"} }
		c.EmptyOrValid(path.Index(index).Child("subPath"), mount.SubPath, refuse)
		c.EmptyOrValid(path.Index(index).Child("subPathExpr"), mount.SubPathExpr, refuse)
	}
	c.descendingPath(path.Child("subPath"), mount.SubPath)
	if mount.SubPath != "" && mount.SubPathExpr != "" {
		c.Invalid(path.Index(index).Child("subPathExpr"), mount.SubPathExpr, "subPathExpr and subPath are mutually exclusive")
	}
	c.descendingPath(path.Child("subPathExpr"), mount.SubPathExpr)
}

func (c *checker) propagation(path *field.Path, mode *corev1.MountPropagationMode, security *corev1.SecurityContext) {
	c.Add(kinds.NilOrOneOf(path, mode, corev1.MountPropagationBidirectional, corev1.MountPropagationHostToContainer, corev1.MountPropagationNone)...)
	privileged := security != nil && ptr.Deref(security.Privileged, false)
	if ptr.Deref(mode, "") == corev1.MountPropagationBidirectional && !privileged {
		c.Forbid(path, "Bidirectional mount propagation is available only to privileged containers")
	}
}

func (c *checker) recursiveReadOnly(path *field.Path, mount corev1.VolumeMount) {
	mode := ptr.Deref(mount.RecursiveReadOnly, corev1.RecursiveReadOnlyDisabled)
	if mode != corev1.RecursiveReadOnlyEnabled && mode != corev1.RecursiveReadOnlyIfPossible {
		c.Add(kinds.OneOf(path, mode, corev1.RecursiveReadOnlyDisabled, corev1.RecursiveReadOnlyEnabled, corev1.RecursiveReadOnlyIfPossible)...)
		return
	}
	if !mount.ReadOnly {
		c.Forbid(path, "may only be specified when readOnly is true")
	}
	if ptr.Deref(mount.MountPropagation, corev1.MountPropagationNone) != corev1.MountPropagationNone {
		c.Forbid(path, "may only be specified when mountPropagation is None or not specified")
	}
}

func (c *checker) devices(path *field.Path, container *corev1.Container) {
	if len(container.VolumeDevices) == 0 {
		return
	}
	mounts := map[string]string{}
	for _, mount := range container.VolumeMounts {
		mounts[mount.Name] = mount.MountPath
	}
	mountPaths, names, devicePaths := slices.Collect(maps.Values(mounts)), seen{}, seen{}
	for i, device := range container.VolumeDevices {
		name, devicePath := path.Index(i).Child("name"), path.Index(i).Child("devicePath")
		if c.Require(name, device.Name) && names.again(device.Name) {
			c.Invalid(name, device.Name, "must be unique")
		}
		if volume := c.volumes[device.Name]; volume == nil {
			c.Add(field.NotFound(name, device.Name))
		} else if volume.PersistentVolumeClaim == nil && volume.Ephemeral == nil {
			c.Invalid(name, device.Name, "can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode")
		}
		c.Require(devicePath, device.DevicePath)
		if climbs(device.DevicePath) {
			c.Invalid(devicePath, device.DevicePath, "can not contain backsteps ('..')")
		} else if devicePaths.again(device.DevicePath) {
			c.Invalid(devicePath, device.DevicePath, "must be unique")
		}
		if _, mounted := mounts[device.Name]; mounted {
			c.Invalid(name, device.Name, "must not already exist in volumeMounts")
		}
		if slices.Contains(mountPaths, device.DevicePath) {
			c.Invalid(devicePath, device.DevicePath, "must not already exist as a path in volumeMounts")
		}
	}
}
