package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceslice"
	cdi "tags.cncf.io/container-device-interface/specs-go"
)

const (
	driverName = "gpu.example.com"
	dataDir    = kubeletplugin.KubeletPluginsDir + "/" + driverName
)

func runDRADriver(ctx context.Context, version string) error {
	config, err := rest.InClusterConfig()
	if err = errors.Join(err, os.MkdirAll(dataDir, 0o750)); err != nil {
		return err
	}
	node := os.Getenv("NODE")
	helper, err := kubeletplugin.Start(ctx, draDriver{},
		kubeletplugin.DriverName(driverName), kubeletplugin.NodeName(node), kubeletplugin.KubeClient(kubernetes.NewForConfigOrDie(config)),
		kubeletplugin.NodeV1(version == "v1"), kubeletplugin.NodeV1beta1(version == "v1beta1"), kubeletplugin.HealthService(false))
	if err != nil {
		return err
	}
	slice := resourceslice.Slice{Devices: []resourcev1.Device{{Name: "gpu0"}, {Name: "gpu1"}}}
	if err := helper.PublishResources(ctx, resourceslice.DriverResources{Pools: map[string]resourceslice.Pool{node: {Slices: []resourceslice.Slice{slice}}}}); err != nil {
		return err
	}
	select {}
}

type draDriver struct{}

func specFile(claim types.UID) string { return "/var/run/cdi/" + string(claim) + ".json" }

func (draDriver) PrepareResourceClaims(ctx context.Context, claims []*resourcev1.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	if exists("/control/hang") {
		log.Println("hanging")
		<-ctx.Done()
		return nil, ctx.Err()
	}
	results := map[types.UID]kubeletplugin.PrepareResult{}
	for _, claim := range claims {
		devices, err := prepare(claim)
		results[claim.UID] = kubeletplugin.PrepareResult{Devices: devices, Err: err}
	}
	return results, nil
}

// prepare gives each device a file in /dev and a variable, and the claim a mount with its configuration.
func prepare(claim *resourcev1.ResourceClaim) (devices []kubeletplugin.Device, err error) {
	if exists("/control/refuse") {
		return nil, errors.New("the GPU is too hot")
	}
	var parameters []byte
	for _, config := range claim.Status.Allocation.Devices.Config {
		parameters = append(parameters, config.Opaque.Parameters.Raw...)
	}
	configFile := dataDir + "/" + string(claim.UID)
	spec := cdi.Spec{Version: "0.6.0", Kind: driverName + "/gpu", ContainerEdits: cdi.ContainerEdits{
		Mounts: []*cdi.Mount{{HostPath: configFile, ContainerPath: "/etc/gpu.json", Options: []string{"bind", "ro"}}},
	}}
	for _, result := range claim.Status.Allocation.Devices.Results {
		name := string(claim.UID) + "-" + result.Device
		spec.Devices = append(spec.Devices, cdi.Device{Name: name, ContainerEdits: cdi.ContainerEdits{
			Env: []string{result.Request + "=" + result.Device}, DeviceNodes: []*cdi.DeviceNode{{Path: "/dev/" + result.Device, HostPath: "/dev/null"}},
		}})
		devices = append(devices, kubeletplugin.Device{
			Requests: []string{result.Request}, PoolName: result.Pool, DeviceName: result.Device, CDIDeviceIDs: []string{spec.Kind + "=" + name},
		})
	}
	log.Println("prepare", claim.Name)
	text, err := json.Marshal(spec)
	return devices, errors.Join(err, os.WriteFile(configFile, parameters, 0o644), os.WriteFile(specFile(claim.UID), text, 0o644))
}

func (draDriver) UnprepareResourceClaims(_ context.Context, claims []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	results := map[types.UID]error{}
	for _, claim := range claims {
		log.Println("unprepare", claim.Name)
		results[claim.UID] = os.RemoveAll(specFile(claim.UID))
	}
	return results, nil
}

func (draDriver) HandleError(_ context.Context, err error, message string) { log.Println(message, err) }

func (draDriver) WatchHealthStatus(context.Context, chan<- kubeletplugin.DeviceHealthReport) error {
	return errors.ErrUnsupported
}
