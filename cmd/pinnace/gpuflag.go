package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
)

const gpusExample = "model=H100,memory=80Gi,count=4,numa=0,nodes=sim-0,sim-1"

// parseGPUs reads the values of --sim-gpus.
func parseGPUs(values []string) (all []simulated.GPUs, err error) {
	for _, text := range values {
		var gpus simulated.GPUs
		var key string
		for entry := range strings.SplitSeq(text, ",") {
			value := entry // which, without a key, continues the list of nodes
			if name, rest, keyed := strings.Cut(entry, "="); keyed || key != "nodes" {
				key, value = strings.TrimSpace(name), rest
			}
			if !setGPUField(&gpus, key, strings.TrimSpace(value)) {
				return nil, fmt.Errorf("--sim-gpus: cannot use %q: write something like %s", entry, gpusExample)
			}
		}
		all = append(all, gpus)
	}
	return all, nil
}

func setGPUField(gpus *simulated.GPUs, key, value string) (valid bool) {
	number, err := strconv.Atoi(value)
	switch key {
	case "count":
		gpus.Count = number
		return err == nil && number > 0
	case "numa":
		gpus.NUMANode = number
		return err == nil
	case "model":
		gpus.Model = value
	case "memory":
		gpus.Memory = value
	case "nodes":
		gpus.Nodes = append(gpus.Nodes, value)
	default:
		return false
	}
	return true
}
