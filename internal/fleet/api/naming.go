package api

import (
	"cmp"
	"strings"
)

// MachineName fills in a machineNaming template. The empty one gives the owner's name and the random part.
func MachineName(template, cluster, owner, random string) string {
	template = strings.ReplaceAll(cmp.Or(template, "{{.machineSet.name}}-{{.random}}"), " ", "")
	owner = strings.TrimRight(owner[:min(len(owner), 62-len(random))], "-.") // the name is also the node's, and so a label
	return strings.NewReplacer(
		"{{.cluster.name}}", cluster, "{{.machineSet.name}}", owner, "{{.kubeadmControlPlane.name}}", owner, "{{.random}}", random,
	).Replace(template)
}
