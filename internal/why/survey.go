package why

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// surveyLimit keeps a report readable.
const surveyLimit = 30

// Survey describes all that is wrong in a cluster: its latest warning events, and each object that is not ready or
// not gone.
func Survey(ctx context.Context, config *rest.Config) (string, error) {
	in, err := newInquiry(ctx, config)
	if err != nil {
		return "", err
	}
	var warnings []string
	for _, event := range in.eventsIn("") {
		if subject := event.InvolvedObject; isWarning(event) {
			warnings = append(warnings, fmt.Sprintf("%s %s: %s: %s", subject.Kind, path.Join(subject.Namespace, subject.Name), event.Reason, event.Message))
		}
	}
	var out strings.Builder
	writeList(&out, "Warning events, the latest last:", warnings[max(len(warnings)-surveyLimit, 0):])
	troubled := in.troubled()
	for _, f := range troubled[:min(len(troubled), surveyLimit)] {
		out.WriteString("\n")
		f.write(&out, "")
	}
	if len(troubled) > surveyLimit {
		fmt.Fprintf(&out, "\n%d more objects are not ready.\n", len(troubled)-surveyLimit)
	}
	if out.Len() == 0 {
		out.WriteString("There is no warning event, and no object that is not ready.\n")
	}
	writeList(&out, "This could not be read:", in.unread)
	return printable(out.String()), ctx.Err()
}

// troubled leaves out an object whose controller is in trouble too, and so tells of it.
func (in *inquiry) troubled() (findings []*Finding) {
	var objects []*object
	byUID := map[types.UID]*Finding{}
	for _, kind := range in.storedKinds() {
		for _, obj := range in.list(kind, "") {
			if f := in.examine(obj); !f.OK {
				objects, byUID[obj.GetUID()] = append(objects, obj), f
			}
		}
	}
	for _, obj := range objects {
		if owner := metav1.GetControllerOf(obj); owner == nil || !byUID[owner.UID].tellsOf(obj) {
			findings = append(findings, byUID[obj.GetUID()])
		}
	}
	return findings
}

func (f *Finding) tellsOf(obj *object) bool {
	return f != nil && slices.ContainsFunc(f.WaitsFor, func(next *Finding) bool {
		return next.Kind == obj.GetKind() && (next.Name == obj.GetName() || slices.Contains(next.Alike, obj.GetName()))
	})
}
