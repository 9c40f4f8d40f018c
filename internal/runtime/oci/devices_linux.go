package oci

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
	"tags.cncf.io/container-device-interface/pkg/cdi"
	cdispecs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// addDevices comes after confine, whose rule against all devices it makes exceptions to.
func addDevices(spec *specs.Spec, config runtime.ContainerConfig, dir nodedir.Dir) error {
	for _, device := range config.Devices {
		source, err := filepath.EvalSymlinks(device.HostPath)
		if err == nil {
			node := &cdispecs.DeviceNode{HostPath: source, Path: device.ContainerPath, Permissions: device.Permissions}
			err = (&cdi.ContainerEdits{ContainerEdits: &cdispecs.ContainerEdits{DeviceNodes: []*cdispecs.DeviceNode{node}}}).Apply(spec)
		}
		if err != nil {
			return fmt.Errorf("device %s: %w", device.ContainerPath, err)
		}
	}
	_, annotated, err := cdi.ParseAnnotations(config.Annotations) // the way of older device plugins
	if err != nil || len(config.CDIDevices)+len(annotated) == 0 {
		return err
	}
	return injectCDI(spec, slices.Concat(config.CDIDevices, annotated), dir)
}

// injectCDI reads the specifications anew each time, since drivers write one for each claim.
func injectCDI(spec *specs.Spec, names []string, dir nodedir.Dir) error {
	folders := []string{cdi.DefaultStaticDir, cdi.DefaultDynamicDir, dir.Join("cdi")}
	cache, err := cdi.NewCache(cdi.WithAutoRefresh(false), cdi.WithSpecDirs(folders...))
	if err != nil {
		return err
	}
	for _, name := range names {
		if device := cache.GetDevice(name); device != nil {
			resolvePaths(device.ContainerEdits, dir)
			resolvePaths(device.GetSpec().ContainerEdits, dir)
		}
	}
	unresolved, err := cache.InjectDevices(spec, names...)
	if len(unresolved) > 0 {
		unreadable := slices.Concat(slices.Collect(maps.Values(cache.GetErrors()))...)
		err = errors.Join(fmt.Errorf("%w; their driver must describe them in one of %v", err, folders), errors.Join(unreadable...))
	}
	if err != nil {
		return fmt.Errorf("CDI device injection failed: %w", err)
	}
	return nil
}

// resolvePaths redirects what a driver keeps in the kubelet's folder.
func resolvePaths(edits cdispecs.ContainerEdits, dir nodedir.Dir) {
	for _, mount := range edits.Mounts {
		mount.HostPath = dir.Resolve(mount.HostPath)
	}
	for _, node := range edits.DeviceNodes {
		node.HostPath = dir.Resolve(node.HostPath)
	}
	for _, hook := range edits.Hooks {
		hook.Path = dir.Resolve(hook.Path)
	}
}
