//go:build ignore

// This program writes definitions.json.gz: the names, fields, limits and columns of Cluster API's kinds, read from the
// definitions that its module publishes. Their prose and their CEL rules are left out.
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

// laterField is the one field that the published definitions have and the imported types lack.
const laterField = "upgradePlan"

var files = []string{
	"core/config/crd/bases/cluster.x-k8s.io_clusters.yaml",
	"core/config/crd/bases/cluster.x-k8s.io_machines.yaml",
	"core/config/crd/bases/cluster.x-k8s.io_machinesets.yaml",
	"core/config/crd/bases/cluster.x-k8s.io_machinedeployments.yaml",
	"core/config/crd/bases/cluster.x-k8s.io_machinehealthchecks.yaml",
	"controlplane/kubeadm/config/crd/bases/controlplane.cluster.x-k8s.io_kubeadmcontrolplanes.yaml",
	"bootstrap/kubeadm/config/crd/bases/bootstrap.cluster.x-k8s.io_kubeadmconfigs.yaml",
	"bootstrap/kubeadm/config/crd/bases/bootstrap.cluster.x-k8s.io_kubeadmconfigtemplates.yaml",
}

func main() {
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(module string) error {
	answer, err := exec.Command("go", "mod", "download", "-json", module).Output()
	var downloaded struct{ Dir string }
	if err := errors.Join(err, json.Unmarshal(answer, &downloaded)); err != nil {
		return err
	}
	var specs []any
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(downloaded.Dir, file))
		var definition struct{ Spec any }
		if err := errors.Join(err, yaml.Unmarshal(text, &definition)); err != nil {
			return err
		}
		strip(definition.Spec)
		specs = append(specs, definition.Spec)
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(writer).Encode(specs), writer.Close()); err != nil {
		return err
	}
	return os.WriteFile("definitions.json.gz", packed.Bytes(), 0o644)
}

func strip(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			strip(item)
		}
	case map[string]any:
		if _, isProse := value["description"].(string); isProse {
			delete(value, "description")
		}
		delete(value, "x-kubernetes-validations")
		delete(value, laterField)
		for _, item := range value {
			strip(item)
		}
	}
}
