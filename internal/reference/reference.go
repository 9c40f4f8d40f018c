// Package reference runs real Kubernetes programs on loopback, for tests and benchmarks to compare with.
package reference

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// PinnaceDefaults are the flags that turn on what Pinnace turns on.
var PinnaceDefaults = []string{
	"--feature-gates=InPlacePodVerticalScaling=true,DynamicResourceAllocation=true,PodLevelResources=true",
	"--runtime-config=resource.k8s.io/v1beta1=true,resource.k8s.io/v1alpha3=true",
}

// Programs is a set of running programs.
type Programs struct {
	Bin string // the folder with etcd, kube-apiserver, kube-controller-manager and kube-scheduler
	Dir string // an empty folder for their data and logs

	EtcdURL string // set by StartAPI

	running []*exec.Cmd
}

func (p *Programs) file(name string) string { return filepath.Join(p.Dir, name) }

// Log is the file that takes a program's output.
func (p *Programs) Log(program string) string { return p.file(program + ".log") }

// Kubeconfig is the file that StartAPI writes.
func (p *Programs) Kubeconfig() string { return p.file("kubeconfig") }

// Start starts any program of the folder.
func (p *Programs) Start(program string, args ...string) error {
	log, err := os.Create(p.Log(program))
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(filepath.Join(p.Bin, program), args...)
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return fmt.Errorf("REFERENCE_BIN must name a folder with %s: %w", program, err)
	}
	p.running = append(p.running, command)
	return nil
}

// PIDs are the ids of the running programs.
func (p *Programs) PIDs() []int {
	var pids []int
	for _, command := range p.running {
		pids = append(pids, command.Process.Pid)
	}
	return pids
}

// Stop kills all programs.
func (p *Programs) Stop() {
	for _, command := range p.running {
		_ = command.Process.Kill() // it may have ended
		_ = command.Wait()         // reports the kill
	}
	p.running = nil
}

// StartAPI starts etcd and the API server, and returns the administrator's config once they are ready.
func (p *Programs) StartAPI(ctx context.Context, flags ...string) (*rest.Config, error) {
	ports, err := freePorts(3)
	if err != nil {
		return nil, err
	}
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	etcd := "http://127.0.0.1:" + ports[0]
	p.EtcdURL = etcd
	config := &rest.Config{Host: "https://127.0.0.1:" + ports[2], BearerToken: rand.Text(), QPS: -1}
	config.CAFile = p.file("apiserver.crt")
	err = errors.Join(
		os.WriteFile(p.file("accounts.key"), key, 0o600),
		os.WriteFile(p.file("tokens.csv"), []byte(config.BearerToken+",admin,admin,system:masters\n"), 0o600),
		writeKubeconfig(p.Kubeconfig(), config),
		p.Start("etcd", "--data-dir="+p.file("etcd"), "--log-level=warn",
			"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls=http://127.0.0.1:"+ports[1]),
		p.Start("kube-apiserver", append([]string{
			"--etcd-servers=" + etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
			"--secure-port=" + ports[2], "--cert-dir=" + p.Dir, "--token-auth-file=" + p.file("tokens.csv"),
			"--authorization-mode=Node,RBAC", "--allow-privileged", "--service-cluster-ip-range=10.96.0.0/16",
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file=" + p.file("accounts.key"), "--service-account-signing-key-file=" + p.file("accounts.key"),
		}, flags...)...),
	)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		client, err := discovery.NewDiscoveryClientForConfig(config) // fails until the server has written its certificate
		return err == nil && client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil, nil
	})
	if err != nil {
		output, _ := os.ReadFile(p.Log("kube-apiserver"))
		return nil, fmt.Errorf("kube-apiserver did not become ready: %w\n%s", err, output[max(0, len(output)-4000):])
	}
	return config, nil
}

// StartControllers starts the controller manager and the scheduler against any API server, with no client rate
// limit to speak of.
func (p *Programs) StartControllers(kubeconfig string, flags ...string) error {
	return errors.Join(p.StartScheduler(kubeconfig, flags...), p.StartControllerManager(kubeconfig, flags...))
}

// StartScheduler is one half of StartControllers.
func (p *Programs) StartScheduler(kubeconfig string, flags ...string) error {
	return p.Start("kube-scheduler", append(clientFlags(kubeconfig), flags...)...)
}

// StartControllerManager is the other.
func (p *Programs) StartControllerManager(kubeconfig string, flags ...string) error {
	return p.Start("kube-controller-manager", append(append(clientFlags(kubeconfig), "--flex-volume-plugin-dir="+p.file("plugins")), flags...)...)
}

func clientFlags(kubeconfig string) []string {
	return []string{"--kubeconfig=" + kubeconfig, "--secure-port=0", "--kube-api-qps=5000", "--kube-api-burst=5000"}
}

func writeKubeconfig(path string, config *rest.Config) error {
	const name = "reference"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthority: config.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
	}, path)
}

func freePorts(count int) ([]string, error) {
	var ports []string
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
