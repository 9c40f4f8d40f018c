package apps

import (
	"encoding/json"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

var controllerRevision = kinds.Define(kinds.Spec[*appsv1.ControllerRevision]{
	Info:  kinds.Info{GroupVersion: appsv1.SchemeGroupVersion, Name: "ControllerRevision", Resource: "controllerrevisions", Namespaced: true},
	Rules: kinds.Rules[*appsv1.ControllerRevision]{Validate: validateControllerRevision},
	Columns: []kinds.Column[*appsv1.ControllerRevision]{
		kinds.NameColumn[*appsv1.ControllerRevision](),
		{Name: "Controller", Description: "The object whose revision this is.", Cell: revisionOwnerCell},
		{
			Name: "Revision", Type: "string", Description: appsv1.ControllerRevision{}.SwaggerDoc()["revision"],
			Cell: func(c *appsv1.ControllerRevision, _ time.Time) any { return c.Revision },
		},
		kinds.AgeColumn[*appsv1.ControllerRevision](),
	},
})

func revisionOwnerCell(c *appsv1.ControllerRevision, _ time.Time) any {
	owner := metav1.GetControllerOfNoCopy(c)
	if owner == nil {
		return "<none>"
	}
	return strings.ToLower(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind().String()) + "/" + owner.Name
}

func validateControllerRevision(_ *kinds.Request, c, old *appsv1.ControllerRevision) field.ErrorList {
	var p kinds.Problems
	path := field.NewPath("data")
	p.Add(kinds.NotNegative(field.NewPath("revision"), &c.Revision)...)
	var members map[string]json.RawMessage
	switch {
	case old != nil:
		p.Immutable(path, c.Data, old.Data)
	case c.Data.Raw == nil:
		p.Missing(path, "data is mandatory")
	case json.Unmarshal(c.Data.Raw, &members) != nil || members == nil:
		p.Missing(path, "data must be a valid JSON object")
	}
	return p.Errors
}
