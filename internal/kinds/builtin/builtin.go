// Package builtin lists every kind that Pinnace has built in.
package builtin

import (
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/admissionregistration"
	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions"
	"github.com/pinnace-k8s/pinnace/internal/kinds/apiregistration"
	"github.com/pinnace-k8s/pinnace/internal/kinds/apps"
	"github.com/pinnace-k8s/pinnace/internal/kinds/authentication"
	"github.com/pinnace-k8s/pinnace/internal/kinds/authorization"
	"github.com/pinnace-k8s/pinnace/internal/kinds/autoscaling"
	"github.com/pinnace-k8s/pinnace/internal/kinds/batch"
	"github.com/pinnace-k8s/pinnace/internal/kinds/certificates"
	"github.com/pinnace-k8s/pinnace/internal/kinds/coordination"
	"github.com/pinnace-k8s/pinnace/internal/kinds/core"
	"github.com/pinnace-k8s/pinnace/internal/kinds/discovery"
	"github.com/pinnace-k8s/pinnace/internal/kinds/events"
	"github.com/pinnace-k8s/pinnace/internal/kinds/flowcontrol"
	"github.com/pinnace-k8s/pinnace/internal/kinds/networking"
	"github.com/pinnace-k8s/pinnace/internal/kinds/node"
	"github.com/pinnace-k8s/pinnace/internal/kinds/policy"
	"github.com/pinnace-k8s/pinnace/internal/kinds/rbac"
	"github.com/pinnace-k8s/pinnace/internal/kinds/resource"
	"github.com/pinnace-k8s/pinnace/internal/kinds/scheduling"
	"github.com/pinnace-k8s/pinnace/internal/kinds/storage"
)

// Kinds returns the kinds of all releases. Within a group, the preferred version comes first.
func Kinds() []*kinds.Kind {
	return slices.Concat(
		core.Kinds(),
		storage.Kinds(),
		discovery.Kinds(),
		networking.Kinds(),
		events.Kinds(),
		coordination.Kinds(),
		apps.Kinds(),
		batch.Kinds(),
		policy.Kinds(),
		rbac.Kinds(),
		apiextensions.Kinds(),
		scheduling.Kinds(),
		admissionregistration.Kinds(),
		apiregistration.Kinds(),
		authentication.Kinds(),
		authorization.Kinds(),
		flowcontrol.Kinds(),
		autoscaling.Kinds(),
		certificates.Kinds(),
		resource.Kinds(),
		node.Kinds(),
	)
}
