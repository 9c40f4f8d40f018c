package main

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

const (
	pluginSocket = api.DevicePluginPath + "fpga.sock"
	lookInterval = 20 * time.Millisecond
)

// runDevicePlugin registers anew whenever its socket is removed, as the API asks of a plugin.
func runDevicePlugin(ctx context.Context) error {
	for {
		_ = os.Remove(pluginSocket) // of an earlier run
		listener, err := net.Listen("unix", pluginSocket)
		if err != nil {
			return err
		}
		server := grpc.NewServer()
		api.RegisterDevicePluginServer(server, devicePlugin{})
		go func() { _ = server.Serve(listener) }()
		if err := register(ctx); err != nil {
			return err
		}
		for exists(pluginSocket) {
			time.Sleep(lookInterval)
		}
		server.Stop()
	}
}

func register(ctx context.Context) error {
	conn, err := grpc.NewClient("unix://"+api.KubeletSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	request := &api.RegisterRequest{Version: api.Version, Endpoint: path.Base(pluginSocket), ResourceName: "fpga"}
	_, err = api.NewRegistrationClient(conn).Register(ctx, request, grpc.WaitForReady(true))
	log.Println("without a domain:", err)
	request.ResourceName = "example.com/fpga"
	_, err = api.NewRegistrationClient(conn).Register(ctx, request)
	return err
}

type devicePlugin struct {
	api.UnimplementedDevicePluginServer
}

func (devicePlugin) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return &api.DevicePluginOptions{PreStartRequired: true, GetPreferredAllocationAvailable: true}, nil
}

func (devicePlugin) ListAndWatch(_ *api.Empty, stream api.DevicePlugin_ListAndWatchServer) error {
	for sent := ""; stream.Context().Err() == nil; time.Sleep(lookInterval) {
		health := api.Healthy
		if exists("/control/sick") {
			health = api.Unhealthy
		}
		if health == sent {
			continue
		}
		sent = health
		err := stream.Send(&api.ListAndWatchResponse{Devices: []*api.Device{
			{ID: "a", Health: api.Healthy}, {ID: "b", Health: api.Healthy}, {ID: "c", Health: api.Healthy}, {ID: "d", Health: health},
		}})
		if err != nil {
			return err
		}
	}
	return nil
}

// GetPreferredAllocation likes the last devices best.
func (devicePlugin) GetPreferredAllocation(_ context.Context, request *api.PreferredAllocationRequest) (*api.PreferredAllocationResponse, error) {
	asked := request.ContainerRequests[0]
	ids := slices.Sorted(slices.Values(asked.AvailableDeviceIDs))
	slices.Reverse(ids)
	return &api.PreferredAllocationResponse{ContainerResponses: []*api.ContainerPreferredAllocationResponse{{DeviceIDs: ids[:asked.AllocationSize]}}}, nil
}

func (devicePlugin) Allocate(_ context.Context, request *api.AllocateRequest) (*api.AllocateResponse, error) {
	if exists("/control/refuse") {
		return nil, errors.New("the FPGA is too hot")
	}
	spec := `{"cdiVersion": "0.6.0", "kind": "example.com/fpga", "devices": [
		{"name": "tools", "containerEdits": {"env": ["TOOLS=named"]}}, {"name": "licence", "containerEdits": {"env": ["LICENCE=annotated"]}}]}`
	if err := os.WriteFile("/var/run/cdi/fpga.json", []byte(spec), 0o644); err != nil {
		return nil, err
	}
	ids := request.ContainerRequests[0].DevicesIds
	log.Println("allocate", ids)
	answer := &api.ContainerAllocateResponse{
		Envs:        map[string]string{"FPGAS": strings.Join(ids, ",")},
		Mounts:      []*api.Mount{{HostPath: api.DevicePluginPath, ContainerPath: "/fpga", ReadOnly: true}},
		CdiDevices:  []*api.CDIDevice{{Name: "example.com/fpga=tools"}},
		Annotations: map[string]string{"cdi.k8s.io/fpga": "example.com/fpga=licence"},
	}
	for _, id := range ids {
		answer.Devices = append(answer.Devices, &api.DeviceSpec{HostPath: "/dev/null", ContainerPath: "/dev/fpga-" + id, Permissions: "rw"})
	}
	return &api.AllocateResponse{ContainerResponses: []*api.ContainerAllocateResponse{answer}}, nil
}

func (devicePlugin) PreStartContainer(_ context.Context, request *api.PreStartContainerRequest) (*api.PreStartContainerResponse, error) {
	log.Println("prestart", request.DevicesIds)
	return &api.PreStartContainerResponse{}, nil
}
