// Package why explains why an object is not ready, or not gone. It only reads, through the public API, and so works on
// any cluster.
package why

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Explanation is the answer about one object.
type Explanation struct {
	Finding
	// Fixes are those of all causes, each once.
	Fixes []string `json:"fixes,omitempty"`
	// Unread names what the cluster did not let be read. The true cause may lie there.
	Unread   []string  `json:"unread,omitempty"`
	Timeline *Timeline `json:"timeline,omitempty"`
}

// Finding is the state of an object, and what holds it up.
type Finding struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Alike are further objects of the kind with the same causes.
	Alike []string `json:"alike,omitempty"`
	// OK means that nothing is wrong with it.
	OK bool `json:"ok"`
	// State completes a sentence that begins with the object's name.
	State    string     `json:"state"`
	Causes   []Cause    `json:"causes,omitempty"`
	WaitsFor []*Finding `json:"waitsFor,omitempty"`
}

// Cause is one thing that is wrong.
type Cause struct {
	// Reason is a fixed word for programs, such as MissingSecret.
	Reason  string   `json:"reason"`
	Message string   `json:"message"`
	Details []string `json:"details,omitempty"`
	Fix     string   `json:"fix,omitempty"`
}

// Question asks about one object.
type Question struct {
	// Type is spelled as for kubectl, such as "deploy" or "widgets.example.com".
	Type, Namespace, Name string
	// Timeline also asks where the start-up time of the pod, or of the object's newest pod, went.
	Timeline bool
}

// Explain answers a question.
func Explain(ctx context.Context, config *rest.Config, question Question) (*Explanation, error) {
	in, err := newInquiry(ctx, config)
	if err != nil {
		return nil, err
	}
	obj, err := in.find(question)
	if err != nil {
		return nil, err
	}
	explanation := in.explain(obj)
	if question.Timeline {
		if explanation.Timeline, err = in.timelineOf(obj); err != nil {
			return nil, err
		}
	}
	return explanation, ctx.Err()
}

type object = unstructured.Unstructured

func (in *inquiry) explain(obj *object) *Explanation {
	e := &Explanation{Finding: *in.examine(obj)}
	e.collectFixes(&e.Finding)
	e.Unread = in.unread
	return e
}

func (e *Explanation) collectFixes(f *Finding) {
	for _, cause := range f.Causes {
		if cause.Fix != "" && !slices.Contains(e.Fixes, cause.Fix) {
			e.Fixes = append(e.Fixes, cause.Fix)
		}
	}
	for _, next := range f.WaitsFor {
		e.collectFixes(next)
	}
}

// finding is a Finding in the making.
type finding struct {
	*inquiry
	*Finding
	uid, subject types.UID // events know it by the second
}

func (in *inquiry) examine(obj *object) *Finding {
	f := finding{in, &Finding{Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}, obj.GetUID(), subjectOf(obj)}
	in.examining[f.uid] = true
	defer delete(in.examining, f.uid)
	if obj.GetDeletionTimestamp() != nil {
		f.examineDeletion(obj)
	} else {
		f.examineReadiness(obj)
	}
	return f.Finding
}

func (f finding) examineReadiness(obj *object) {
	switch obj.GroupVersionKind().GroupKind() {
	case pods:
		examineAs(obj, f.examinePod)
	case deployments:
		examineAs(obj, f.examineDeployment)
	case replicaSets, replicationControllers, statefulSets:
		f.examineReplicas(obj)
	case daemonSets:
		examineAs(obj, f.examineDaemonSet)
	case jobs:
		examineAs(obj, f.examineJob)
	case cronJobs:
		examineAs(obj, f.examineCronJob)
	case services:
		examineAs(obj, f.examineService)
	case ingresses:
		examineAs(obj, f.examineIngress)
	case claims:
		examineAs(obj, f.examineClaim)
	case volumes:
		examineAs(obj, f.examineVolume)
	case attachments:
		examineAs(obj, f.examineAttachment)
	case deviceClaims:
		examineAs(obj, f.examineDeviceClaim)
	case horizontalAutoscalers, verticalAutoscalers:
		f.examineAutoscaler(obj)
	case nodes:
		examineAs(obj, f.examineNode)
	default:
		f.examineConditions(obj)
	}
}

func examineAs[T any](obj *object, examine func(*T)) { examine(as[T](obj)) }

func (f finding) fine(format string, args ...any) { f.OK, f.State = true, fmt.Sprintf(format, args...) }

func (f finding) wrong(format string, args ...any) { f.State = fmt.Sprintf(format, args...) }

func (f finding) because(cause Cause) {
	if !slices.ContainsFunc(f.Causes, func(known Cause) bool { return known.Message == cause.Message }) {
		f.Causes = append(f.Causes, cause)
	}
}

func (f finding) explained() bool { return len(f.Causes)+len(f.WaitsFor) > 0 }

// follow adds those of the objects that something is wrong with, and reports whether there was one.
func (f finding) follow(objects ...*object) (found bool) {
	for _, obj := range objects {
		if obj == nil || f.examining[obj.GetUID()] {
			continue
		}
		next := f.examine(obj)
		if next.OK {
			continue
		}
		found = true
		if i := slices.IndexFunc(f.WaitsFor, func(known *Finding) bool { return known.gist() == next.gist() }); i < 0 {
			f.WaitsFor = append(f.WaitsFor, next)
		} else if f.WaitsFor[i].Name != next.Name && !slices.Contains(f.WaitsFor[i].Alike, next.Name) {
			f.WaitsFor[i].Alike = append(f.WaitsFor[i].Alike, next.Name)
		}
	}
	return found
}

// gist is the same for objects that are held up in the same way.
func (f *Finding) gist() string {
	parts := []string{f.Kind}
	for _, cause := range f.Causes {
		parts = append(parts, cause.Reason, cause.Message)
	}
	for _, next := range f.WaitsFor {
		parts = append(parts, next.gist())
	}
	return strings.Join(parts, "\n")
}

// target is the object as kubectl's arguments.
func (f finding) target() string {
	if f.Namespace == "" {
		return strings.ToLower(f.Kind) + " " + f.Name
	}
	return fmt.Sprintf("%s %s -n %s", strings.ToLower(f.Kind), f.Name, f.Namespace)
}

var (
	claims                 = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	events                 = schema.GroupKind{Kind: "Event"}
	namespaces             = schema.GroupKind{Kind: "Namespace"}
	nodes                  = schema.GroupKind{Kind: "Node"}
	pods                   = schema.GroupKind{Kind: "Pod"}
	replicationControllers = schema.GroupKind{Kind: "ReplicationController"}
	services               = schema.GroupKind{Kind: "Service"}
	volumes                = schema.GroupKind{Kind: "PersistentVolume"}
	apiServices            = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	daemonSets             = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	deployments            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSets            = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	statefulSets           = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	horizontalAutoscalers  = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	verticalAutoscalers    = schema.GroupKind{Group: "autoscaling.k8s.io", Kind: "VerticalPodAutoscaler"}
	cronJobs               = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	jobs                   = schema.GroupKind{Group: "batch", Kind: "Job"}
	ingresses              = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	deviceClaims           = schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaim"}
	deviceClaimTemplates   = schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaimTemplate"}
	deviceClasses          = schema.GroupKind{Group: "resource.k8s.io", Kind: "DeviceClass"}
	deviceSlices           = schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceSlice"}
	attachments            = schema.GroupKind{Group: "storage.k8s.io", Kind: "VolumeAttachment"}
	csiNodes               = schema.GroupKind{Group: "storage.k8s.io", Kind: "CSINode"}
	storageClasses         = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
)
