package fairness

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/bootstrap"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// statusWriters is enough for the default schemas to share a few disk syncs.
const statusWriters = 8

type objectKey struct {
	resource client.Resource
	name     string
}

type upkeep struct {
	client   client.Interface
	clock    clock.PassiveClock
	defaults map[objectKey]bool
}

// StartUpkeep keeps each FlowSchema's Dangling condition true to the facts, and deletes the objects that are marked
// as the server's own but are not among its defaults.
func StartUpkeep(ctx context.Context, c client.Interface, queues *queue.Group, clock clock.PassiveClock, defaults []bootstrap.Object) error {
	identity := client.ServerIdentity()
	identity.Manager = "api-priority-and-fairness-config-consumer-v1"
	u := &upkeep{client: c.As(identity), clock: clock, defaults: map[objectKey]bool{}}
	for _, o := range defaults {
		u.defaults[objectKey{o.Resource, o.Wanted.GetName()}] = true
	}
	work := queue.New(queues, "flowcontrol", statusWriters, u.sync)
	return subscribe(ctx, c, func(resource client.Resource, changed client.Object) {
		work.Add(objectKey{resource, changed.GetName()})
		if resource != client.PriorityLevels.Resource {
			return
		}
		schemas, _ := client.FlowSchemas.On(c).List(ctx, "") // a built-in kind is listed from memory
		for _, schema := range schemas {
			if schema.Spec.PriorityLevelConfiguration.Name == changed.GetName() {
				work.Add(objectKey{client.FlowSchemas.Resource, schema.Name})
			}
		}
	})
}

// subscribe reports every schema and level that comes, changes or goes. If their API is off, there are none.
func subscribe(ctx context.Context, c client.Interface, handler func(client.Resource, client.Object)) error {
	for _, resource := range []client.Resource{client.PriorityLevels.Resource, client.FlowSchemas.Resource} {
		err := c.Subscribe(ctx, resource, func(old, current client.Object) {
			if current == nil {
				current = old
			}
			handler(resource, current)
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

func (u *upkeep) sync(ctx context.Context, key objectKey) error {
	obj, err := u.client.Get(ctx, key.resource, "", key.name)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if owned, _ := strconv.ParseBool(obj.GetAnnotations()[flowcontrolv1.AutoUpdateAnnotationKey]); owned && !u.defaults[key] {
		return u.client.Delete(ctx, key.resource, "", key.name, *metav1.NewRVDeletionPrecondition(obj.GetResourceVersion()))
	}
	if schema, ok := obj.(*flowcontrolv1.FlowSchema); ok {
		return u.reportDangling(ctx, schema)
	}
	return nil
}

func (u *upkeep) reportDangling(ctx context.Context, schema *flowcontrolv1.FlowSchema) error {
	name := schema.Spec.PriorityLevelConfiguration.Name
	status, reason, finding := flowcontrolv1.ConditionFalse, "Found", "and it exists"
	if _, err := client.PriorityLevels.On(u.client).Get(ctx, "", name); apierrors.IsNotFound(err) {
		status, reason, finding = flowcontrolv1.ConditionTrue, "NotFound", "but there is no such object"
	}
	wanted := flowcontrolv1.FlowSchemaCondition{
		Type: flowcontrolv1.FlowSchemaConditionDangling, Status: status, Reason: reason, LastTransitionTime: metav1.NewTime(u.clock.Now()),
		Message: fmt.Sprintf("This FlowSchema references the PriorityLevelConfiguration object named %q %s", name, finding),
	}
	at := slices.IndexFunc(schema.Status.Conditions, func(c flowcontrolv1.FlowSchemaCondition) bool { return c.Type == wanted.Type })
	if at >= 0 && schema.Status.Conditions[at].Status == status && schema.Status.Conditions[at].Message == wanted.Message {
		return nil
	}
	schema = schema.DeepCopy()
	if at >= 0 {
		schema.Status.Conditions[at] = wanted
	} else {
		schema.Status.Conditions = append(schema.Status.Conditions, wanted)
	}
	_, err := client.FlowSchemas.On(u.client).UpdateStatus(ctx, schema)
	return err
}
