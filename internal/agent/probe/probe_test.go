package probe

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func portOf(listener net.Listener) int32 { return int32(listener.Addr().(*net.TCPAddr).Port) }

func expect(t *testing.T, what string, err error, complaint string) {
	t.Helper()
	if (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
		t.Errorf("%s: got %v, want %q", what, err, complaint)
	}
}

func TestHTTPAndTCP(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/headers", func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "app" || r.UserAgent() != "kube-probe/1.32" || r.URL.Query().Get("deep") != "1" {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	mux.Handle("/near", http.RedirectHandler("/missing", http.StatusFound))
	mux.Handle("/far", http.RedirectHandler("http://127.0.0.2:1/", http.StatusFound))
	server := httptest.NewTLSServer(mux)
	defer server.Close()
	target := Target{IP: "127.0.0.1", Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: portOf(server.Listener)}}, UserAgent: "kube-probe/1.32"}
	web := intstr.FromString("web")
	for path, complaint := range map[string]string{"/headers?deep=1": "", "/headers": "statuscode: 400", "/near": "statuscode: 404", "/far": ""} {
		action := &corev1.HTTPGetAction{Scheme: corev1.URISchemeHTTPS, Port: web, Path: path, HTTPHeaders: []corev1.HTTPHeader{{Name: "host", Value: "app"}}}
		expect(t, path, target.HTTP(t.Context(), action), complaint)
	}
	expect(t, "open port", target.TCP(t.Context(), &corev1.TCPSocketAction{Port: web}), "")
	expect(t, "unknown port", target.TCP(t.Context(), &corev1.TCPSocketAction{Port: intstr.FromString("db")}), `no port named "db"`)
}

func TestGRPC(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, status := grpc.NewServer(), health.NewServer()
	status.SetServingStatus("down", healthpb.HealthCheckResponse_NOT_SERVING)
	healthpb.RegisterHealthServer(server, status)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	for service, complaint := range map[string]string{"": "", "down": `responded with "NOT_SERVING"`, "other": "NotFound"} {
		action := &corev1.GRPCAction{Port: portOf(listener), Service: &service}
		expect(t, service, Target{IP: "127.0.0.1"}.GRPC(t.Context(), action), complaint)
	}
}
