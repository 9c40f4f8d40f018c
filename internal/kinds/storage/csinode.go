package storage

import (
	"fmt"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

const maxNodeID = 256

var csiNode = kinds.Define(kinds.Spec[*storagev1.CSINode]{
	Info: kinds.Info{
		GroupVersion: storagev1.SchemeGroupVersion, Name: "CSINode", Resource: "csinodes",
		RequireVersion: true, ReturnDeleted: true,
	},
	Rules: kinds.Rules[*storagev1.CSINode]{Validate: validateCSINode},
	Columns: []kinds.Column[*storagev1.CSINode]{
		kinds.NameColumn[*storagev1.CSINode](),
		{
			Name: "Drivers", Type: "integer", Description: "The number of CSI drivers that the node has",
			Cell: func(n *storagev1.CSINode, _ time.Time) any { return len(n.Spec.Drivers) },
		},
		kinds.AgeColumn[*storagev1.CSINode](),
	},
})

func validateCSINode(r *kinds.Request, n, old *storagev1.CSINode) field.ErrorList {
	path := field.NewPath("spec", "drivers")
	p := kinds.Problems{Errors: kinds.Each(path, n.Spec.Drivers, validateNodeDriver)}
	registered := map[string]storagev1.CSINodeDriver{}
	if old != nil {
		for _, driver := range old.Spec.Drivers {
			registered[driver.Name] = driver
		}
	}
	changed := path
	if !r.AtLeast(33) {
		changed = field.NewPath("CSINodeDriver")
	}
	var names []string
	for _, driver := range n.Spec.Drivers {
		names = append(names, driver.Name)
		if before, found := registered[driver.Name]; found {
			p.Immutable(changed, driver, before)
		}
	}
	return append(p.Errors, kinds.Unique(path, "name", names)...)
}

func validateNodeDriver(path *field.Path, driver storagev1.CSINodeDriver) field.ErrorList {
	p := kinds.Problems{Errors: podspec.ValidateDriverName(path.Child("name"), driver.Name)}
	if p.Require(path.Child("nodeID"), driver.NodeID) && len(driver.NodeID) > maxNodeID {
		p.Invalid(path.Child("nodeID"), driver.NodeID, fmt.Sprintf("must be %d characters or less", maxNodeID))
	}
	if driver.Allocatable != nil {
		p.Add(kinds.NotNegative(path.Child("allocatable", "count"), driver.Allocatable.Count)...)
	}
	keys := sets.New[string]()
	for _, key := range driver.TopologyKeys {
		p.Require(path, key)
		if keys.Has(key) {
			p.Add(field.Duplicate(path, key))
		}
		keys.Insert(key)
		p.Invalid(path, key, validation.IsQualifiedName(key)...)
	}
	return p.Errors
}
