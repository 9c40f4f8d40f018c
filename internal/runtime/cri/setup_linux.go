package cri

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// setup is how containerd is configured, as far as the node must know.
type setup struct {
	// systemd means that cgroups are units of systemd, and not folders that the node may make.
	systemd                                              bool
	strictGroups, recursiveReadOnly, userNamespaces, cdi bool

	networkReady bool
	// cniDir is where containerd looks for its CNI configuration. bridges are the links that this names.
	cniDir  string
	bridges []string
}

func (c *Client) readSetup(ctx context.Context) (setup, error) {
	answer, err := c.pods.Status(ctx, &criv1.StatusRequest{Verbose: true})
	if err != nil {
		return setup{}, err
	}
	// The verbose part has no fixed form, so what cannot be read in it is taken to be the default.
	var cni struct {
		PluginConfDir string
		Networks      []struct{ Config struct{ Source string } }
	}
	_ = json.Unmarshal([]byte(answer.Info["cniconfig"]), &cni)
	s := setup{
		systemd:      strings.Contains(answer.Info["config"], `"SystemdCgroup":true`),
		cdi:          strings.Contains(answer.Info["config"], `"enableCDI":true`) || c.version.RuntimeName != "containerd",
		strictGroups: answer.GetFeatures().GetSupplementalGroupsPolicy(),
		cniDir:       cmp.Or(cni.PluginConfDir, "/etc/cni/net.d"),
		networkReady: slices.ContainsFunc(answer.GetStatus().GetConditions(), func(c *criv1.RuntimeCondition) bool {
			return c.Type == criv1.NetworkReady && c.Status
		}),
	}
	for _, network := range cni.Networks {
		s.bridges = append(s.bridges, bridgesOf(network.Config.Source)...)
	}
	for _, handler := range answer.RuntimeHandlers {
		if handler.Name == "" {
			s.recursiveReadOnly = handler.GetFeatures().GetRecursiveReadOnlyMounts()
			s.userNamespaces = handler.GetFeatures().GetUserNamespaces()
		}
	}
	if told, err := c.pods.RuntimeConfig(ctx, &criv1.RuntimeConfigRequest{}); err == nil && told.Linux != nil { // since containerd 2.0
		s.systemd = told.Linux.CgroupDriver == criv1.CgroupDriver_SYSTEMD
	}
	return s, nil
}

func bridgesOf(cniConfig string) (bridges []string) {
	var list struct {
		Plugins []struct{ Type, Bridge string }
	}
	_ = json.Unmarshal([]byte(cniConfig), &list)
	for _, plugin := range list.Plugins {
		if plugin.Type == "bridge" {
			bridges = append(bridges, cmp.Or(plugin.Bridge, "cni0"))
		}
	}
	return bridges
}
