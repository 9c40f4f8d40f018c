//go:build unix

package test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd/etcdtest"
)

func (s *etcdServer) create(namespace, name string) (*corev1.ConfigMap, error) {
	return s.CoreV1().ConfigMaps(namespace).Create(s.t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
}

func (s *etcdServer) addNamespace(name string) {
	s.t.Helper()
	_, err := s.CoreV1().Namespaces().Create(s.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	check(s.t, err)
}

// expectControllers waits until a new ReplicaSet has its pods, and checks that it was given no more.
func (s *etcdServer) expectControllers(name string) {
	t, labels := s.t, map[string]string{"set": name}
	t.Helper()
	_, err := s.AppsV1().ReplicaSets("default").Create(t.Context(), &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.ReplicaSetSpec{
		Replicas: new(int32(5)), Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}},
	}}, metav1.CreateOptions{})
	check(t, err)
	waitUntil(t, func() error {
		pods, err := s.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: "set=" + name})
		if err != nil {
			return err
		}
		if len(pods.Items) > 5 {
			t.Fatalf("%s got %d pods", name, len(pods.Items))
		}
		seen := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return len(pod.Status.Conditions) == 0 }) // by the scheduler
		return expectSame([]int{len(seen)}, []int{5})
	})
}

func (s *etcdServer) expectEndpoints(servers ...*etcdServer) {
	s.t.Helper()
	var want []string
	for _, server := range servers {
		want = append(want, strings.TrimPrefix(server.flags[1], "--advertise-address=")+strings.TrimPrefix(server.flags[0], "--listen=127.0.0.1"))
	}
	waitUntil(s.t, func() error {
		endpoints, err := s.CoreV1().Endpoints("default").Get(s.t.Context(), "kubernetes", metav1.GetOptions{})
		var got []string
		for _, subset := range endpoints.Subsets {
			for _, address := range subset.Addresses {
				got = append(got, fmt.Sprint(address.IP, ":", subset.Ports[0].Port))
			}
		}
		return errors.Join(err, expectSame(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))))
	})
}

// secureEtcd returns a member that asks for a client certificate, and the flags that reach it.
func secureEtcd(t *testing.T) (*etcdtest.Member, []string) {
	dir := t.TempDir()
	authority, err := pki.LoadAuthority(dir, "ca")
	check(t, err)
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(t, err)
	client, err := authority.IssueClient("pinnace")
	check(t, err)
	file := func(name string, data []byte) string {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	served := file("etcd.crt", certificate)
	member := etcdtest.Start(t, etcdtest.Options{CAFile: filepath.Join(dir, "ca.crt"), CertFile: served, KeyFile: file("etcd.key", key)})[0]
	return member, append(onEtcd(member.URL), "--etcd-prefix=/test", "--etcd-cafile="+served,
		"--etcd-certfile="+file("client.crt", client.Certificate), "--etcd-keyfile="+file("client.key", client.Key))
}

func TestServersOnEtcdActAsOne(t *testing.T) {
	t.Parallel()
	member, reach := secureEtcd(t)
	secret := secretFlag(t)
	var servers []*etcdServer
	for i := range 3 { // nothing is sent to the advertised addresses
		servers = append(servers, newEtcdServer(t, slices.Concat([]string{fmt.Sprint("--advertise-address=192.0.2.", i+1), "--tls-san=api.example.com", secret}, reach)...))
	}
	startAll(servers...)
	a, b, c := servers[0], servers[1], servers[2]

	t.Run("keys", func(t *testing.T) {
		for _, name := range []string{"api.example.com", "192.0.2.2"} {
			config := rest.CopyConfig(a.config)
			config.Host, config.ServerName = b.config.Host, name
			_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{})
			check(t, err)
		}
		logs, _ := filepath.Glob(filepath.Join(member.Dir, "member", "wal", "*.wal"))
		written, err := os.ReadFile(logs[0])
		check(t, err)
		key, err := os.ReadFile(filepath.Join(a.dir, "pki", "ca.key"))
		check(t, err)
		if !bytes.Contains(written, []byte("/test/keys")) || bytes.Contains(written, key[40:80]) || bytes.Contains(written, []byte(base64.StdEncoding.EncodeToString(key[:90]))) {
			t.Error("etcd holds no keys, or holds them in the clear")
		}
		for _, flags := range [][]string{reach, append([]string{secretFlag(t)}, reach...)} {
			output, _ := newEtcdServer(t, flags...).up().CombinedOutput()
			check(t, expectPart(string(output), "sealed with another secret"))
		}
	})
	t.Run("a write counts at once on every server", func(t *testing.T) { checkWritesCountAtOnce(t, a, b, c) })
	t.Run("pages and watches", func(t *testing.T) { checkClientsMayMove(t, servers) })
	t.Run("quota", func(t *testing.T) { checkQuotaHolds(t, servers) })

	a.expectEndpoints(servers...)
	a.expectControllers("first")
	killed, others := leaderOf(t, servers...)
	killed.stop(syscall.SIGKILL)
	others[0].expectControllers("after-kill")
	others[0].expectEndpoints(others...)
	stopped, others := leaderOf(t, others...)
	stopped.stop(syscall.SIGTERM)
	others[0].expectControllers("after-stop")
	startAll(killed)
	killed.expectEndpoints(killed, others[0])
}

func checkWritesCountAtOnce(t *testing.T, a, b, c *etcdServer) {
	for i := range 10 {
		name := fmt.Sprint("team", i)
		a.addNamespace(name)
		bindings := b.RbacV1().RoleBindings(name)
		_, err := bindings.Create(t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: name}}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		}, metav1.CreateOptions{})
		check(t, err)
		config := rest.CopyConfig(c.config)
		config.Impersonate.UserName = name
		secrets := kubernetes.NewForConfigOrDie(config).CoreV1().Secrets(name)
		_, err = secrets.List(t.Context(), metav1.ListOptions{})
		check(t, errors.Join(err, bindings.Delete(t.Context(), name, metav1.DeleteOptions{})))
		if _, err = secrets.List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
			t.Errorf("after the binding's deletion: %v", err)
		}
	}
	const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	check(t, a.Discovery().RESTClient().Post().AbsPath(path).Body([]byte(`{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": {"name": "things.example.com"}, "spec": {"group": "example.com", "scope": "Cluster", "names": {"plural": "things", "kind": "Thing"},
		"versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}}`)).Do(t.Context()).Error())
	check(t, b.Discovery().RESTClient().Post().AbsPath("/apis/example.com/v1/things").
		Body([]byte(`{"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "one"}}`)).Do(t.Context()).Error())
	waitUntil(t, func() error {
		definition, err := c.Discovery().RESTClient().Get().AbsPath(path, "things.example.com").DoRaw(t.Context())
		return errors.Join(err, expectPart(string(definition), "InitialNamesAccepted"))
	})
	check(t, c.Discovery().RESTClient().Delete().AbsPath(path, "things.example.com").Do(t.Context()).Error())
	waitUntil(t, func() error {
		return expectPart(fmt.Sprint(a.Discovery().RESTClient().Get().AbsPath(path, "things.example.com").Do(t.Context()).Error()), "not found")
	})
}

func checkClientsMayMove(t *testing.T, servers []*etcdServer) {
	servers[0].addNamespace("pages")
	var created, listed, added, watched []string
	for i := range 6 {
		_, err := servers[i%3].create("pages", fmt.Sprint("a", i))
		check(t, err)
		created = append(created, fmt.Sprint("a", i))
	}
	options, version := metav1.ListOptions{Limit: 1, FieldSelector: "metadata.name!=kube-root-ca.crt"}, ""
	for i := 0; i == 0 || options.Continue != ""; i++ {
		page, err := servers[i%3].CoreV1().ConfigMaps("pages").List(t.Context(), options)
		check(t, err)
		for _, item := range page.Items {
			listed = append(listed, item.Name)
		}
		options.Continue, version = page.Continue, page.ResourceVersion
		_, err = servers[i%3].create("pages", fmt.Sprint("b", i))
		check(t, err)
		added = append(added, fmt.Sprint("b", i))
	}
	for i := range added {
		events, err := servers[i%3].CoreV1().ConfigMaps("pages").Watch(t.Context(), metav1.ListOptions{ResourceVersion: version, FieldSelector: options.FieldSelector})
		check(t, err)
		next := (<-events.ResultChan()).Object.(*corev1.ConfigMap)
		events.Stop()
		watched, version = append(watched, next.Name), next.ResourceVersion
	}
	check(t, errors.Join(expectSame(listed, created), expectSame(watched, added)))
}

func checkQuotaHolds(t *testing.T, servers []*etcdServer) {
	const namespaces, limit, writers = 8, 2, 9
	for n := range namespaces {
		namespace := fmt.Sprint("limited", n)
		servers[0].addNamespace(namespace)
		_, err := servers[0].CoreV1().ResourceQuotas(namespace).Create(t.Context(), &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "few"}, Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"secrets": resource.MustParse(strconv.Itoa(limit))}},
		}, metav1.CreateOptions{})
		check(t, err)
		var group sync.WaitGroup
		var admitted atomic.Int32
		for i := range writers {
			group.Go(func() {
				_, err := servers[i%3].CoreV1().Secrets(namespace).Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("s", i)}}, metav1.CreateOptions{})
				if err == nil {
					admitted.Add(1)
				} else if !apierrors.IsForbidden(err) {
					t.Error(err)
				}
			})
		}
		if group.Wait(); admitted.Load() != limit {
			t.Errorf("a quota of %d let %d through", limit, admitted.Load())
		}
	}
}

func TestAServerThatIsCutOffFromEtcd(t *testing.T) {
	t.Parallel()
	member, secret := etcdtest.Start(t, etcdtest.Options{})[0], secretFlag(t)
	link := etcdtest.NewLink(t, member.Address)
	alone, other := newEtcdServer(t, append(onEtcd("http://"+link.Address), secret)...), newEtcdServer(t, append(onEtcd(member.URL), secret)...)
	startAll(alone)
	startAll(other)
	configMaps := alone.CoreV1().ConfigMaps("default")
	events, err := configMaps.Watch(t.Context(), metav1.ListOptions{})
	check(t, err)

	link.Cut()
	_, err = other.create("default", "missed")
	check(t, err)
	_, got := configMaps.Get(t.Context(), "missed", metav1.GetOptions{})
	_, listed := configMaps.List(t.Context(), metav1.ListOptions{})
	_, watched := configMaps.Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	_, created := alone.create("default", "refused")
	for i, err := range []error{got, listed, watched, created} {
		if !apierrors.IsServiceUnavailable(err) || !strings.Contains(err.Error(), "cut off from etcd") {
			t.Errorf("request %d got %v", i, err)
		}
	}
	for range events.ResultChan() { // the server ends it
	}
	check(t, expectPart(fmt.Sprint(alone.ready()), "[-]etcd failed"))
	check(t, alone.Discovery().RESTClient().Get().AbsPath("/livez").Do(t.Context()).Error())
	_, err = configMaps.List(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	check(t, err)
	other.expectControllers("meanwhile")

	link.Heal()
	waitUntil(t, alone.ready)
	_, err = configMaps.Get(t.Context(), "missed", metav1.GetOptions{})
	check(t, err)
	other.stop(syscall.SIGTERM)
	alone.expectControllers("again")
}

func TestASnapshotMovesAClusterToEtcdAndBack(t *testing.T) {
	t.Parallel()
	member, file := etcdtest.Start(t, etcdtest.Options{})[0], filepath.Join(t.TempDir(), "snapshot")
	first := newEtcdServer(t)
	onDisk := first.flags
	snapshot := func(s *etcdServer, verb string) {
		t.Helper()
		if output, err := s.command("snapshot", verb, file).CombinedOutput(); err != nil {
			t.Fatalf("snapshot %s: %v: %s", verb, err, output)
		}
	}
	var latest int64
	// expect checks which objects there are, and that their versions are above that of the latest write. Then it adds one.
	expect := func(s *etcdServer, add string, want ...string) {
		t.Helper()
		var found *corev1.ConfigMapList
		waitUntil(t, func() (err error) {
			if found, err = s.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name!=kube-root-ca.crt"}); err != nil {
				return err
			}
			var names []string
			for _, item := range found.Items {
				names = append(names, item.Name)
			}
			return expectSame(names, want)
		})
		for _, item := range found.Items {
			if revisionOf(&item) <= latest {
				t.Errorf("%s has the version %s, after %d was given out", item.Name, item.ResourceVersion, latest)
			}
		}
		added, err := s.create("default", add)
		check(t, err)
		latest = revisionOf(added)
	}
	startAll(first)
	expect(first, "a")
	snapshot(first, "save")
	first.stop(syscall.SIGTERM)
	snapshot(first, "restore")
	first.flags = slices.Concat(onDisk, onEtcd(member.URL))
	second := newEtcdServer(t, append(onEtcd(member.URL), "--cluster-secret-file="+filepath.Join(first.dir, "pki", "cluster.secret"))...)
	startAll(first)
	startAll(second)
	expect(first, "b", "a") // with the credentials from before

	snapshot(second, "save")
	lost, err := first.create("default", "lost")
	check(t, err)
	latest = revisionOf(lost)
	snapshot(second, "restore")
	expect(first, "c", "a", "b")
	events, err := first.CoreV1().ConfigMaps("default").Watch(t.Context(), metav1.ListOptions{ResourceVersion: lost.ResourceVersion})
	check(t, err)
	if event := <-events.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("a watch from before the restore got %v", event)
	}
	events.Stop()
	second.expectControllers("restored")

	snapshot(first, "save")
	second.stop(syscall.SIGTERM)
	first.stop(syscall.SIGTERM)
	snapshot(first, "restore")
	first.flags = onDisk
	startAll(first)
	expect(first, "d", "a", "b", "c")
}

func revisionOf(obj metav1.Object) int64 {
	revision, _ := strconv.ParseInt(obj.GetResourceVersion(), 10, 64)
	return revision
}
