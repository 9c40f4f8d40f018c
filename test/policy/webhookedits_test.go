package policy

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var phases = []string{"Mutating", "Validating"}

func TestWebhookEditsHoldAtOnce(t *testing.T) {
	a := start(t)
	h := serveHook(t, deny)
	for _, phase := range phases {
		gate := a.create("%s", h.configuration(phase, "gate", on("CREATE", "configmaps")))
		configurations := a.collectionOf(gate)
		edit := func(field, value string) error {
			patch := fmt.Appendf(nil, `[{"op": "add", "path": "/webhooks/0/%s", "value": %s}]`, field, value)
			_, err := configurations.Patch(t.Context(), "gate", types.JSONPatchType, patch, metav1.PatchOptions{})
			return err
		}
		try := func(name string) error {
			_, err := a.createWith(dryRun, configMap(name))
			return err
		}
		a.check(edit("rules/0/operations", `["UPDATE"]`))
		a.check(try("a"))
		a.check(edit("rules/0/operations", `["CREATE"]`))
		a.wantRefusal(try("a"), 400, denied)

		a.check(edit("matchConditions", `[{"name": "c", "expression": "object.metadata.name != 'spared'"}]`))
		a.check(try("spared"))
		a.wantRefusal(try("a"), 400, denied)
		if err := edit("matchConditions", `[{"name": "c", "expression": "no such ( thing"}]`); err == nil || !strings.Contains(err.Error(), "compilation failed") {
			t.Errorf("a malformed condition gave %v", err)
		}

		a.create("%s", h.configuration(phase, "twin", on("CREATE", "configmaps")))
		a.check(configurations.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		a.check(try("a"))
	}
}

func TestWebhooksCannotTouchTheirOwnConfigurations(t *testing.T) {
	a := start(t)
	relabel, refuse := serveHook(t, patchWith(`[{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}]`)), serveHook(t, deny)
	all := "rules: [" + rule("*", "admissionregistration.k8s.io", "*", "*") + "]"
	a.create("%s", relabel.configuration("Mutating", "relabel", all))
	a.create("%s", refuse.configuration("Validating", "gate", all))
	for _, phase := range phases {
		victim := a.create("%s", refuse.configuration(phase, "victim", on("CREATE", "secrets")))
		if labels := victim.GetLabels(); labels != nil {
			t.Errorf("a webhook gave a configuration the labels %v", labels)
		}
		a.check(a.remove(victim))
	}
}

func TestWebhooksGuardDefinitionsCustomObjectsAndAttach(t *testing.T) {
	a := start(t)
	a.defineWidgets()
	stored := a.create("%s", widget("w", 1))
	a.create("%s", pod("p", plainPod))
	rules := []string{rule("*", "example.com", "*", "widgets"), rule("CREATE", "apiextensions.k8s.io", "*", "*"), rule("CONNECT", "", "v1", "pods/attach")}
	a.create("%s", serveHook(t, deny).configuration("Validating", "gate", "rules: ["+strings.Join(rules, ", ")+"]"))
	a.wantRefusal(a.try(widget("another", 1)), 400, denied)
	a.wantRefusal(a.patch(stored, `{spec: {size: 2}}`), 400, denied)
	a.wantRefusal(a.remove(stored), 400, denied)
	a.wantRefusal(a.try(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.com}, spec: {
		group: example.com, scope: Cluster, names: {kind: Gadget, plural: gadgets},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`), 400, denied)
	attach := a.typed.CoreV1().RESTClient().Post().AbsPath("/api/v1/namespaces", namespace, "pods/p/attach").Param("stdout", "true")
	a.wantRefusal(attach.Do(t.Context()).Error(), 400, denied)
}

func TestMutationsBuildOnEachOtherInAnyStoredVersion(t *testing.T) {
	a := start(t)
	a.defineWidgets()
	rules := "rules: [" + rule("*", "example.com", "*", "widgets") + "]"
	a.create("%s", serveHook(t, patchWith(`[{"op": "add", "path": "/spec/color", "value": "blue"}]`)).configuration("Mutating", "a", rules))
	a.create("%s", serveHook(t, patchWith(`[{"op": "add", "path": "/metadata/labels", "value": {}}, {"op": "copy", "from": "/spec/color", "path": "/metadata/labels/color"}]`)).
		configuration("Mutating", "b", rules))
	stored := a.create("%s", widget("w", 1))
	definitions := a.collectionOf(a.parse(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}`))
	_, err := definitions.Patch(t.Context(), "widgets.example.com", types.JSONPatchType,
		[]byte(`[{"op": "add", "path": "/spec/versions/0/storage", "value": false}, {"op": "add", "path": "/spec/versions/1/storage", "value": true}]`), metav1.PatchOptions{})
	a.check(err)
	stored.SetAPIVersion("example.com/v2")
	patched, err := a.collectionOf(stored).Patch(t.Context(), "w", types.MergePatchType, []byte(`{"spec": {"size": 2, "color": "green"}}`), metav1.PatchOptions{})
	a.check(err)
	if got := fmt.Sprint(stored.GetLabels(), patched.GetLabels(), patched.Object["spec"]); got != "map[color:blue] map[color:blue] map[color:blue size:2]" {
		t.Errorf("got %s", got)
	}
}
