//go:build linux

// Testdriver is a CSI node plugin and its registrar, for tests. It runs as a privileged pod, as real ones do.
//
// A volume is a folder or a device file in /disks. Each call is logged as one line. A call hangs while the file
// /control/hang-METHOD exists, and fails with OutOfRange while /control/fail-METHOD does.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"os"
	"path"
	"strings"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

const (
	name     = "test.example.com"
	endpoint = "/var/lib/kubelet/plugins/" + name + "/csi.sock"
)

func main() {
	server := grpc.NewServer(grpc.UnaryInterceptor(intercept))
	csi.RegisterNodeServer(server, node{})
	registration.RegisterRegistrationServer(server, registrar{})
	for _, socket := range []string{endpoint, "/var/lib/kubelet/plugins_registry/" + name + "-reg.sock"} {
		if err := errors.Join(os.MkdirAll(path.Dir(socket), 0o750), os.RemoveAll(socket)); err != nil {
			log.Fatal(err)
		}
		listener, err := net.Listen("unix", socket)
		if err != nil {
			log.Fatal(err)
		}
		go func() { log.Fatal(server.Serve(listener)) }()
	}
	select {}
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	method := path.Base(info.FullMethod)
	fmt.Println(method, strings.Join(strings.Fields(fmt.Sprint(request)), " "))
	for exists("/control/hang-" + method) {
		time.Sleep(10 * time.Millisecond)
	}
	if exists("/control/fail-" + method) {
		return nil, status.Error(codes.OutOfRange, "told to fail")
	}
	return handle(ctx, request)
}

type registrar struct {
	registration.UnimplementedRegistrationServer
}

func (registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.CSIPlugin, Name: name, Endpoint: endpoint, SupportedVersions: []string{"1.0.0"}}, nil
}

func (registrar) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

type node struct{ csi.UnimplementedNodeServer }

func (node) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: "id-1", MaxVolumesPerNode: 7, AccessibleTopology: &csi.Topology{Segments: map[string]string{name + "/rack": "r1"}}}, nil
}

func (node) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	response := &csi.NodeGetCapabilitiesResponse{}
	for _, kind := range []csi.NodeServiceCapability_RPC_Type{csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME, csi.NodeServiceCapability_RPC_EXPAND_VOLUME} {
		response.Capabilities = append(response.Capabilities, &csi.NodeServiceCapability{
			Type: &csi.NodeServiceCapability_Rpc{Rpc: &csi.NodeServiceCapability_RPC{Type: kind}},
		})
	}
	return response, nil
}

func (node) NodeStageVolume(_ context.Context, r *csi.NodeStageVolumeRequest) (*csi.NodeStageVolumeResponse, error) {
	if r.VolumeCapability.GetBlock() != nil {
		return &csi.NodeStageVolumeResponse{}, nil
	}
	disk := path.Join("/disks", r.VolumeId)
	return &csi.NodeStageVolumeResponse{}, errors.Join(os.MkdirAll(disk, 0o755), bind(disk, r.StagingTargetPath))
}

func (node) NodeUnstageVolume(_ context.Context, r *csi.NodeUnstageVolumeRequest) (*csi.NodeUnstageVolumeResponse, error) {
	return &csi.NodeUnstageVolumeResponse{}, unmount(r.StagingTargetPath)
}

func (node) NodePublishVolume(_ context.Context, r *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	source, err := r.StagingTargetPath, error(nil)
	switch {
	case r.VolumeCapability.GetBlock() != nil:
		source = path.Join("/disks", r.VolumeId)
		if !exists(r.TargetPath) {
			err = os.WriteFile(r.TargetPath, nil, 0o600)
		}
	case source == "": // an inline volume shows its secret
		source = path.Join("/disks", r.VolumeId)
		err = errors.Join(os.MkdirAll(source, 0o755), os.WriteFile(source+"/key", []byte(r.Secrets["key"]), 0o644))
		fallthrough
	default:
		if !exists(r.TargetPath) {
			err = errors.Join(err, os.Mkdir(r.TargetPath, 0o750)) // the parent is the node's to make
		}
	}
	return &csi.NodePublishVolumeResponse{}, errors.Join(err, bind(source, r.TargetPath))
}

func (node) NodeUnpublishVolume(_ context.Context, r *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	if exists("/control/lie") {
		return &csi.NodeUnpublishVolumeResponse{}, nil
	}
	return &csi.NodeUnpublishVolumeResponse{}, unmount(r.TargetPath)
}

func (node) NodeExpandVolume(_ context.Context, r *csi.NodeExpandVolumeRequest) (*csi.NodeExpandVolumeResponse, error) {
	return &csi.NodeExpandVolumeResponse{}, os.WriteFile(r.VolumePath+"/size", fmt.Append(nil, r.CapacityRange.RequiredBytes), 0o644)
}

func bind(source, target string) error {
	from, fromErr := os.Stat(source)
	to, toErr := os.Stat(target)
	if err := errors.Join(fromErr, toErr); err != nil || os.SameFile(from, to) {
		return err
	}
	return unix.Mount(source, target, "", unix.MS_BIND, "")
}

func unmount(target string) error {
	if err := unix.Unmount(target, 0); !errors.Is(err, unix.EINVAL) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
