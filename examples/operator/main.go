// Command operator is a controller-runtime operator for Widgets. Its tests show how to use Pinnace in place of envtest.
package main

import (
	"flag"
	"log"
	"log/slog"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func main() {
	var hooks webhook.Options
	flag.IntVar(&hooks.Port, "webhook-port", 9443, "where the webhooks are served; -1 means nowhere")
	flag.StringVar(&hooks.CertDir, "webhook-certs", "/certs", "the folder with their tls.crt and tls.key")
	leaseNamespace := flag.String("lease-namespace", "", "where the leader's Lease is kept (default: the pod's namespace)")
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))

	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme: scheme, Metrics: server.Options{BindAddress: "0"}, WebhookServer: webhook.NewServer(hooks),
		LeaderElection: true, LeaderElectionID: "widgets", LeaderElectionNamespace: *leaseNamespace, LeaderElectionReleaseOnCancel: true,
	})
	if err == nil {
		err = setUp(manager)
	}
	if err == nil {
		err = manager.Start(ctrl.SetupSignalHandler())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func setUp(manager ctrl.Manager) error {
	if err := setUpController(manager); err != nil {
		return err
	}
	return ctrl.NewWebhookManagedBy(manager, &Widget{}).WithDefaulter(admitter{}).WithValidator(admitter{}).Complete()
}
