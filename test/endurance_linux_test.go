package test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/mdlayher/netlink"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

// enduranceVariable is the number of pods to start and stop. `make test-endurance` sets it.
const enduranceVariable = "PINNACE_TEST_ENDURANCE"

const fullNode = 110

func TestEndurance(t *testing.T) {
	t.Parallel()
	starts := 16
	if text := os.Getenv(enduranceVariable); text != "" {
		var err error
		if starts, err = strconv.Atoi(text); err != nil || starts < 16 {
			t.Fatalf("%s must be a number of pods, at least 16", enduranceVariable)
		}
	}
	// The last part has no kills, since a restart would hide what leaks in memory, such as the addresses of a /24.
	calm := starts * 3 / 10
	runNodeScripts(t, "testdata/node/endurance",
		fmt.Sprint("CROWD=", min(starts/4, fullNode)), fmt.Sprint("STORMY=", starts-calm), fmt.Sprint("CALM=", calm))
}

func TestEnduranceOfTokens(t *testing.T) {
	if os.Getenv(enduranceVariable) == "" {
		t.Skip("run by make test-endurance, as the shortest token is renewed after eight minutes")
	}
	t.Parallel()
	runNodeScripts(t, "testdata/node/tokens")
}

// A batch is the pods of a cluster, which are made from the shapes in pods.yaml.
type batch struct {
	ts     *testscript.TestScript
	shapes []corev1.Pod
	made   int
}

func newBatch(ts *testscript.TestScript) *batch {
	b := &batch{ts: ts}
	ts.Check(yaml.UnmarshalStrict([]byte(ts.ReadFile("pods.yaml")), &b.shapes))
	return b
}

func (b *batch) client() typedcorev1.PodInterface {
	config, err := clientcmd.BuildConfigFromFlags("", b.ts.Getenv("KUBECONFIG"))
	b.ts.Check(err)
	config.QPS = -1
	core, err := typedcorev1.NewForConfig(config)
	b.ts.Check(err)
	return core.Pods(metav1.NamespaceDefault)
}

func (b *batch) create(count int, shapes []corev1.Pod) {
	pods := b.client()
	for range count {
		pod := shapes[b.made%len(shapes)].DeepCopy()
		pod.Name = fmt.Sprint(pod.Name, "-", b.made)
		for i := range pod.Spec.Containers[0].Ports {
			pod.Spec.Containers[0].Ports[i].HostPort = int32(20000 + b.made%10000)
		}
		_, err := pods.Create(context.Background(), pod, metav1.CreateOptions{})
		b.ts.Check(err)
		b.made++
	}
}

// await is patient, as a full node is slow to fill on a small machine. Frequent looks would starve the pods, which
// have the smallest share of the CPU.
func (b *batch) await(what string, interval time.Duration, holds func() bool) {
	err := wait.PollUntilContextTimeout(context.Background(), interval, 5*time.Minute, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		_ = b.ts.Exec("kubectl", "get", "pods,events")
		b.ts.Fatalf("after %d pods, still waiting for %s", b.made, what)
	}
}

func (b *batch) list() []corev1.Pod {
	pods, err := b.client().List(context.Background(), metav1.ListOptions{})
	b.ts.Check(err)
	return pods.Items
}

// awaitStarted also checks that no container ran twice, and that no two pods have one address.
func (b *batch) awaitStarted() {
	b.await("the pods to start", 300*time.Millisecond, func() bool {
		holders := map[string]string{}
		return !slices.ContainsFunc(b.list(), func(pod corev1.Pod) bool {
			status := pod.Status
			if status.Phase == corev1.PodFailed || slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 }) {
				b.ts.Fatalf("%s has failed: %v", pod.Name, status.String())
			}
			if status.Phase != corev1.PodRunning {
				return status.Phase != corev1.PodSucceeded
			}
			if other, taken := holders[status.PodIP]; taken {
				b.ts.Fatalf("%s and %s both have %s", pod.Name, other, status.PodIP)
			}
			holders[status.PodIP] = pod.Name
			return !status.ContainerStatuses[0].Ready
		})
	})
}

// delete takes some pods by force, so that they are gone from the API while they still run.
func (b *batch) delete() {
	pods := b.client()
	for i, pod := range b.list() {
		b.ts.Check(pods.Delete(context.Background(), pod.Name, metav1.DeleteOptions{GracePeriodSeconds: ptr.To(int64(i % 3))}))
	}
}

// onNode counts the pods that the node has begun to make, and not yet removed.
func (b *batch) onNode() int {
	entries, err := os.ReadDir(filepath.Join(datadir.Dir(b.ts.Getenv("PINNACE_DIR")).Node(), "pods"))
	b.ts.Check(err)
	return len(entries)
}

func (b *batch) running() int {
	files, _ := filepath.Glob("/proc/[0-9]*/comm")
	return len(slices.DeleteFunc(files, func(file string) bool {
		name, _ := os.ReadFile(file)
		return string(name) != "app\n"
	}))
}

func (b *batch) awaitGone() {
	b.await("the pods to go", 50*time.Millisecond, func() bool { return b.onNode() == 0 && len(b.list()) == 0 })
}

func (b *batch) crash() {
	signalServer(b.ts, false, []string{"KILL"})
	b.ts.Check(b.ts.Exec("pinnace", "up", "--detach", "--runtime", "oci"))
}

// crowd COUNT runs that many pods of the first shape at once, through a crash, and asks each for its name.
func crowd(ts *testscript.TestScript, _ bool, args []string) {
	b := newBatch(ts)
	b.create(number(ts, args[0]), b.shapes[:1])
	b.awaitStarted()
	b.crash()
	b.awaitStarted()
	for _, pod := range b.list() {
		awaitPage(ts, false, []string{"^" + pod.Name + " ", "http://" + pod.Status.PodIP + ":8080/"})
	}
	eventually(ts, func() error { // An inventory that missed what pods hold could find no leak.
		things, err := findHoldings(ts)
		for _, kind := range []string{"process app", "mount ", "link veth", "path /sys/fs/cgroup/", "chain ingress-", "rule", "set or element peers-"} {
			if !slices.ContainsFunc(things, func(thing string) bool { return strings.HasPrefix(thing, kind) }) {
				return errors.Join(err, fmt.Errorf("the inventory has no %s", kind))
			}
		}
		return err
	})
	b.delete()
	b.awaitGone()
}

// churn COUNT [kills] starts and stops that many pods, in rounds. With kills, each round has one while its pods start,
// and one while they stop.
func churn(ts *testscript.TestScript, _ bool, args []string) {
	b, total, kills := newBatch(ts), number(ts, args[0]), len(args) > 1
	dice := rand.New(rand.NewPCG(1, 2))
	for b.made < total {
		size := min(total-b.made, 4+dice.IntN(min(total/2, 16)))
		b.create(size, b.shapes)
		if enough := dice.IntN(size/2 + 1); kills {
			b.await("some containers", 50*time.Millisecond, func() bool { return b.running() >= enough })
			b.crash()
		}
		b.awaitStarted()
		b.delete()
		if few := 1 + dice.IntN(size); kills {
			b.await("some pods to go", 10*time.Millisecond, func() bool { return b.onNode() <= few })
			b.crash()
		}
		b.awaitGone()
	}
}

// inventory FILE writes down all that the node holds. "! inventory FILE" waits until it holds nothing else.
func inventory(ts *testscript.TestScript, negated bool, args []string) {
	if !negated {
		eventually(ts, func() error {
			things, err := findHoldings(ts)
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Join(things, "\n")), 0o644))
			return err
		})
		return
	}
	eventually(ts, func() error {
		things, err := findHoldings(ts)
		for _, known := range strings.Split(ts.ReadFile(args[0]), "\n") {
			if i := slices.Index(things, known); i >= 0 {
				things = slices.Delete(things, i, i+1)
			}
		}
		if len(things) > 0 {
			return fmt.Errorf("leaked:\n%s", strings.Join(things, "\n"))
		}
		return err
	})
}

func findHoldings(ts *testscript.TestScript) ([]string, error) {
	dir, things := datadir.Dir(ts.Getenv("PINNACE_DIR")), findLeftovers(ts)
	for _, group := range findCgroups(ts) {
		things = append(things, pathsBelow(strings.TrimPrefix(group, "cgroup "), fs.DirEntry.IsDir)...)
	}
	for _, root := range []string{dir.Node(), "/run"} {
		things = append(things, pathsBelow(root, func(fs.DirEntry) bool { return true })...)
	}
	descriptors, _ := filepath.Glob("/proc/" + strings.TrimSpace(ts.ReadFile(dir.PID())) + "/fd/*")
	for _, descriptor := range descriptors {
		// Clients' connections come and go.
		if target, err := os.Readlink(descriptor); err == nil && !strings.HasPrefix(target, "socket:") {
			things = append(things, "open file "+strings.TrimRight(target, "[0123456789]"))
		}
	}
	addresses, err := net.InterfaceAddrs()
	ts.Check(err)
	for _, address := range addresses {
		things = append(things, "address "+address.String())
	}
	rules, err := findRules()
	return append(things, rules...), err
}

func pathsBelow(root string, counts func(fs.DirEntry) bool) (found []string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && counts(entry) {
			found = append(found, "path "+path)
		}
		return nil
	})
	return found
}

// findRules fails if the rules change meanwhile.
func findRules() (found []string, err error) {
	conn := new(nftables.Conn)
	chains, err := conn.ListChains()
	tables := map[nftables.Table]bool{}
	for _, chain := range chains {
		tables[*chain.Table] = true
		found = append(found, "chain "+chain.Name)
	}
	for table := range tables {
		sets, err := conn.GetSets(&table)
		if err != nil {
			return nil, err
		}
		for _, set := range sets {
			elements, err := conn.GetSetElements(set)
			if err != nil {
				return nil, err
			}
			found = append(found, slices.Repeat([]string{"set or element " + set.Name}, 1+len(elements))...)
		}
	}
	count, countErr := countRules()
	return append(found, slices.Repeat([]string{"rule"}, count)...), errors.Join(err, countErr)
}

// countRules asks the kernel itself, since the nftables library cannot decode every rule that it can write.
func countRules() (int, error) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	rules, err := conn.Execute(netlink.Message{
		Header: netlink.Header{Type: unix.NFNL_SUBSYS_NFTABLES<<8 | unix.NFT_MSG_GETRULE, Flags: netlink.Request | netlink.Dump},
		Data:   []byte{unix.NFPROTO_UNSPEC, unix.NFNETLINK_V0, 0, 0},
	})
	return len(rules), err
}
