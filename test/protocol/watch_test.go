package protocol

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/websocket"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// watch returns a function that waits for the next event.
func (a *api) watch(path string, headers ...string) func() answer {
	lines := bufio.NewReader(a.open("GET "+path, "", headers...).Body)
	return func() answer {
		a.t.Helper()
		return answer{t: a.t, request: path, body: must(lines.ReadBytes('\n'))(a.t)}
	}
}

func TestAWatchFollowsItsSelection(t *testing.T) {
	a := start(t, cluster.Config{})
	const chosen = `,"labels":{"chosen":"yes"}`
	a.call(201, "POST "+configMaps, configMap("early", chosen, ""))
	version := a.call(200, "GET "+configMaps, "").version()
	a.call(201, "POST "+configMaps, configMap("a", "", "1"))
	a.call(200, "PUT "+configMaps+"/a", configMap("a", chosen, "2"))
	next := a.watch(configMaps + "?watch=1&labelSelector=chosen&resourceVersion=" + version)
	a.call(200, "PUT "+configMaps+"/a", configMap("a", chosen, "3"))
	left := a.call(200, "PUT "+configMaps+"/a", configMap("a", "", "4")).version()
	next().has("type", "ADDED", "object.kind", "ConfigMap", "object.data.key", "2")
	next().has("type", "MODIFIED", "object.data.key", "3")
	next().has("type", "DELETED", "object.data.key", "3", "object.metadata.resourceVersion", left)

	rows := a.watch(configMaps+"?watch=1", "Accept: application/json;as=Table;g=meta.k8s.io;v=v1")
	rows().has("type", "ADDED", "object.columnDefinitions.#", "3", "object.rows.0.cells.0", "a")
	rows().has("object.columnDefinitions.#", "0", "object.rows.0.cells.0", "early")
}

func TestWatchesFromEveryVersionAgree(t *testing.T) {
	a := start(t, cluster.Config{})
	const from, writers = configMaps + "?watch=1&resourceVersion=", 10
	next := a.watch(from + a.call(200, "GET "+configMaps, "").version())
	var running errgroup.Group
	for i := range writers {
		running.Go(func() error {
			maps, one := a.Clientset.CoreV1().ConfigMaps("default"), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}}
			_, err := maps.Create(t.Context(), one, metav1.CreateOptions{})
			return errors.Join(err, maps.Delete(t.Context(), one.Name, metav1.DeleteOptions{}))
		})
	}
	var later []func() answer
	for range 2 * writers {
		event := next()
		version := event.at("object.metadata.resourceVersion")
		for _, other := range later {
			other().has("type", event.at("type"), "object.metadata.resourceVersion", version)
		}
		later = append(later, a.watch(from+version))
	}
	must(0, running.Wait())(t)
}

func TestAStreamedListEndsWithABookmark(t *testing.T) {
	a := start(t, cluster.Config{})
	const streamed = configMaps + "?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"
	a.call(422, "GET "+configMaps+"?watch=1&sendInitialEvents=true", "")
	a.call(201, "POST "+configMaps, configMap("a", "", ""))
	next := a.watch(streamed)
	next().has("type", "ADDED", "object.metadata.name", "a")
	var end struct{ Object metav1.PartialObjectMetadata }
	if err := json.Unmarshal(next().has("type", "BOOKMARK").says(`"k8s.io/initial-events-end":"true"`).body, &end); err != nil {
		t.Fatal(err)
	}
	if blueprint, _ := base64.StdEncoding.DecodeString(end.Object.Annotations["kubernetes.io/initial-events-list-blueprint"]); !strings.Contains(string(blueprint), `"kind":"ConfigMapList"`) {
		t.Errorf("the blueprint is %q", blueprint)
	}
	a.call(200, "DELETE "+configMaps+"/a", "")
	next().has("type", "DELETED")
}

func TestAWatchThatTimesOutSaysWhereToResume(t *testing.T) {
	a := start(t, cluster.Config{})
	version := a.call(200, "GET "+pods, "").version()
	later := a.call(201, "POST "+configMaps, configMap("a", "", "")).version()
	bookmark := a.call(200, "GET "+pods+"?watch=1&timeoutSeconds=1&allowWatchBookmarks=true&resourceVersion="+version, "").has("type", "BOOKMARK", "object.kind", "Pod")
	if must(strconv.Atoi(bookmark.at("object.metadata.resourceVersion")))(t) < must(strconv.Atoi(later))(t) {
		t.Errorf("the bookmark is before %s: %s", later, bookmark.body)
	}
}

func TestAnInformerSyncsOverProtobuf(t *testing.T) {
	a := start(t, cluster.Config{})
	config := a.RESTConfig()
	config.ContentType = runtime.ContentTypeProtobuf
	factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0)
	lister := factory.Core().V1().ConfigMaps().Lister().ConfigMaps(corev1.NamespaceDefault)
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	for _, name := range []string{"a", "b"} {
		a.call(201, "POST "+configMaps, configMap(name, "", ""))
		clustertest.Eventually(t, func() error {
			_, err := lister.Get(name)
			return err
		})
	}
}

func TestAnInformerFallsBackToAListWhereNoneIsStreamed(t *testing.T) {
	for gate, want := range map[bool]string{true: "streamed", false: "streamed listed"} {
		t.Run(want, func(t *testing.T) {
			a := start(t, cluster.Config{Release: release.Options{FeatureGates: map[string]bool{"WatchList": gate}}})
			secrets, asked := a.Clientset.CoreV1().Secrets("default"), make(chan string, 10)
			informer := cache.NewSharedInformer(&cache.ListWatch{
				ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
					asked <- "listed"
					return secrets.List(ctx, options)
				},
				WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
					if options.SendInitialEvents != nil {
						asked <- "streamed"
					}
					return secrets.Watch(ctx, options)
				},
			}, &corev1.Secret{}, 0)
			a.call(201, "POST /api/v1/namespaces/default/secrets", `{"metadata":{"name":"a"}}`)
			go informer.RunWithContext(t.Context())
			cache.WaitForCacheSync(t.Context().Done(), informer.HasSynced)
			var got []string
			for len(asked) > 0 {
				got = append(got, <-asked)
			}
			if keys := informer.GetStore().ListKeys(); strings.Join(got, " ") != want || len(keys) != 1 {
				t.Errorf("it %v and has %v", got, keys)
			}
		})
	}
}

func TestWatchOverWebSocket(t *testing.T) {
	a := start(t, cluster.Config{})
	config := must(websocket.NewConfig(strings.Replace(a.URL(), "https", "wss", 1)+configMaps+"?watch=1", "http://localhost"))(t)
	config.TlsConfig = must(rest.TLSConfigFor(a.RESTConfig()))(t)
	socket := must(config.DialContext(t.Context()))(t)
	defer socket.Close()
	a.call(201, "POST "+configMaps, configMap("a", "", ""))
	event := answer{t: t, request: "the socket"}
	if err := websocket.Message.Receive(socket, &event.body); err != nil {
		t.Fatal(err)
	}
	event.has("type", "ADDED", "object.metadata.name", "a")
}

func TestAStalledWatcherIsCutOffAndStallsNoWriter(t *testing.T) {
	a := start(t, cluster.Config{})
	version := a.call(201, "POST "+configMaps, configMap("a", "", "")).version()
	next := a.with(a.RESTConfig()).watch(configMaps + "?watch=1&resourceVersion=" + version)
	const writes = 60 // more than the socket's buffers and the history hold together
	for i := range writes {
		a.call(200, "PUT "+configMaps+"/a", configMap("a", "", fmt.Sprint(i, strings.Repeat("x", 1000<<10))), "Accept: application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
	}
	for range writes {
		if event := next(); !bytes.HasPrefix(event.body, []byte(`{"type":"MODIFIED"`)) {
			event.has("type", "ERROR", "object.reason", "Expired")
			return
		}
	}
	t.Error("the watcher was never cut off")
}
