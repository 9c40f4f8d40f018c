package workloads

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/clock"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/client/remote"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/manager"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var (
	scenarioKubeconfig = flag.String("scenario-kubeconfig", "", "run the controller scenarios against this throw-away cluster, which must have a scheduler")
	scenarioOwn        = flag.Bool("scenario-own-controllers", false, "with -scenario-kubeconfig, run Pinnace's controllers over HTTP")
	scenarioPatience   = flag.Duration("scenario-patience", clustertest.Patience, "how long a controller scenario waits for anything")
)

const scenarioNodes = 3

var scenarioZones = []string{"a", "b", "c"}

// TestControllerScenarios plays the scripts in testdata/controllers, each in a cluster and on a clock of its own.
func TestControllerScenarios(t *testing.T) {
	t.Parallel()
	var external *rest.Config
	if *scenarioKubeconfig != "" {
		external = joinExternalCluster(t)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/controllers", Cmds: scenarioCommands,
		Condition: func(name string) (bool, error) {
			if name != "external" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return external != nil, nil
		},
		Setup: func(env *testscript.Env) error {
			s := &scenario{clock: clock.RealClock{}, idle: func() { time.Sleep(2 * time.Second) }} // an external cluster cannot say
			config := external
			if config == nil {
				fake := testingclock.NewFakeClock(time.Now())
				c := clustertest.Start(env.T().(testing.TB), cluster.Config{SimNodes: scenarioNodes, Clock: fake})
				s.clock, s.idle, config = fake, func() { <-c.Idle() }, c.RESTConfig()
				for i, zone := range scenarioZones {
					patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, corev1.LabelTopologyZone, zone)
					if _, err := c.Clientset.CoreV1().Nodes().Patch(t.Context(), fmt.Sprint("sim-", i), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
						return err
					}
				}
			}
			return s.begin(t.Context(), env, config)
		},
	})
}

// joinExternalCluster gives another cluster simulated nodes, and Pinnace's controllers if they are asked for.
func joinExternalCluster(t *testing.T) *rest.Config {
	config, err := clientcmd.BuildConfigFromFlags("", *scenarioKubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	config.QPS = -1
	ctx, now := t.Context(), clock.RealClock{}
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	queues := queue.NewGroup(ctx, now, log)
	t.Cleanup(func() { <-queues.Idle() })
	api, apiErr := remote.New(ctx, config)
	version, versionErr := release.New(release.Options{})
	machines, machinesErr := simulated.Machines(scenarioNodes, simulated.Shape{Zones: scenarioZones}, api, queues, now)
	if err = errors.Join(apiErr, versionErr, machinesErr, rest.LoadTLSFiles(config)); err == nil {
		_, err = agent.Start(ctx, agent.Config{Client: api, Queues: queues, Clock: now, Log: log, Release: version, Machines: machines})
	}
	if err == nil && *scenarioOwn {
		err = manager.Start(ctx, nil, controller.Env{Client: api, Queues: queues, Clock: now, Log: log, Release: version, RootCA: config.CAData})
	}
	if err != nil {
		t.Fatal(err)
	}
	return config
}
