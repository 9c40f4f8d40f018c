package operations

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

func TestObjectsWhoseKeyIsLostCanBeGivenUp(t *testing.T) {
	t.Parallel()
	d, ctx := newDisk(t), t.Context()
	lostKey, newKey := provider("secretbox", "lost", "a"), provider("secretbox", "new", "b")
	d.run(rule("secrets", lostKey), func(c *clustertest.Cluster) {
		createSecret(t, c, "awaited", "still here")
		held := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "hopeless", Finalizers: []string{"example.com/hold"}}}
		must(c.Clientset.CoreV1().Secrets("default").Create(ctx, held, metav1.CreateOptions{}))
	})
	d.refuses(rule("secrets", newKey), "cannot be read")

	config := d.config(rule("secrets", newKey))
	config.Release.FeatureGates = map[string]bool{"AllowUnsafeMalformedObjectDeletion": true}
	c := clustertest.Start(t, config)
	secrets := c.Clientset.CoreV1().Secrets("default")
	expect := func(err error, reason metav1.StatusReason, text string) {
		t.Helper()
		if err == nil || apierrors.ReasonForError(err) != reason || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %s with %q", err, reason, text)
		}
	}
	_, err := secrets.Get(ctx, "hopeless", metav1.GetOptions{})
	expect(err, metav1.StatusReasonInternalError, `encrypted with the secretbox key "lost"`)
	_, err = secrets.List(ctx, metav1.ListOptions{})
	expect(err, metav1.StatusReasonStoreReadError, "default/awaited, secrets default/hopeless")
	_, err = secrets.Create(ctx, &corev1.Secret{ObjectMeta: named("hopeless")}, metav1.CreateOptions{})
	expect(err, metav1.StatusReasonAlreadyExists, "hopeless")
	expect(secrets.Delete(ctx, "hopeless", metav1.DeleteOptions{}), metav1.StatusReasonInternalError, "corrupt object")

	unsafe := metav1.DeleteOptions{IgnoreStoreReadErrorWithClusterBreakingPotential: new(true)}
	createSecret(t, c, "sound", "readable")
	expect(secrets.Delete(ctx, "sound", unsafe), metav1.StatusReasonInvalid, "is exclusively used to delete corrupt object(s)")
	roles := c.Clientset.RbacV1()
	must(roles.Roles("default").Create(ctx, &rbacv1.Role{
		ObjectMeta: named("deleter"), Rules: []rbacv1.PolicyRule{{Verbs: []string{"delete"}, APIGroups: []string{""}, Resources: []string{"secrets"}}},
	}, metav1.CreateOptions{}))
	must(roles.RoleBindings("default").Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named("deleter"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "deleter"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "jo"}},
	}, metav1.CreateOptions{}))
	jo := kubernetes.NewForConfigOrDie(must(c.RESTConfigFor("jo"))).CoreV1().Secrets("default")
	expect(jo.Delete(ctx, "hopeless", unsafe), metav1.StatusReasonForbidden, "cannot unsafe-delete-ignore-read-errors")
	check(t, secrets.Delete(ctx, "hopeless", unsafe))
	expect(secrets.Delete(ctx, "hopeless", unsafe), metav1.StatusReasonNotFound, "hopeless")
	createSecret(t, c, "hopeless", "anew")
	check(t, c.Close())

	d.run(rule("secrets", newKey, lostKey), func(c *clustertest.Cluster) {
		var values []string
		for _, secret := range must(c.Clientset.CoreV1().Secrets("default").List(ctx, metav1.ListOptions{})).Items {
			values = append(values, string(secret.Data["k"]))
		}
		if got := strings.Join(values, ", "); got != "still here, anew, readable" {
			t.Errorf("once the key had turned up, the Secrets held %q", got)
		}
	})
}
