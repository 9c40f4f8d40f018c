//go:build unix

package test

import (
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinnace-k8s/pinnace/internal/store/etcd/etcdtest"
)

func TestServersOnEtcdChangeVersionAndAuthorityOneAtATime(t *testing.T) {
	t.Parallel()
	flags := append(onEtcd(etcdtest.URLs(etcdtest.Start(t, etcdtest.Options{}))...), secretFlag(t), "--kubernetes-version=1.31")
	servers := []*etcdServer{newEtcdServer(t, flags...), newEtcdServer(t, flags...)}
	startAll(servers...)
	run := func(args ...string) string {
		output, err := servers[0].command(args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, output)
		}
		return string(output)
	}
	if output := run("upgrade", "apply", "1.32"); strings.Count(output, "serves 1.32") != len(servers) {
		t.Errorf("not every server was moved:\n%s", output)
	}
	servers[1].expectControllers("after-upgrade")

	run("ca", "rotate")
	check(t, servers[1].ready())
	run("ca", "retire")
	for _, s := range servers {
		config, err := clientcmd.BuildConfigFromFlags(s.config.Host, filepath.Join(servers[0].dir, "kubeconfig"))
		check(t, err)
		version, err := kubernetes.NewForConfigOrDie(config).Discovery().ServerVersion()
		check(t, err)
		if version.Minor != "32" || s.ready() == nil {
			t.Errorf("%s serves %s, and answers the old credentials with %v", config.Host, version, s.ready())
		}
	}
}
