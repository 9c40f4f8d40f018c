package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// application is five manifests, of which one has a removed API version.
const application = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
  labels: {app.kubernetes.io/name: NAME, app.kubernetes.io/part-of: shop}
spec:
  replicas: 3
  selector:
    matchLabels:
      app: NAME
  template:
    metadata:
      labels:
        app: NAME
    spec:
      containers:
        - name: app
          image: example.com/shop/NAME:1.4.2
          args: [--listen=:8080, --log-level=info]
          ports:
            - name: http
              containerPort: 8080
          envFrom:
            - configMapRef:
                name: NAME
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
          readinessProbe:
            httpGet: {path: /ready, port: http}
---
apiVersion: v1
kind: Service
metadata:
  name: NAME
spec:
  selector:
    app: NAME
  ports:
    - port: 80
      targetPort: http
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
data:
  DATABASE: postgres://db/NAME
  TIMEOUT: 30s
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: NAME
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: NAME
---
apiVersion: autoscaling/v2beta2
kind: HorizontalPodAutoscaler
metadata:
  name: NAME
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}
  minReplicas: 3
  maxReplicas: 10
`

// BenchmarkCheck10000Manifests runs the program on a folder with a file for each manifest.
func BenchmarkCheck10000Manifests(b *testing.B) {
	program, folder := os.Getenv("PINNACE_TEST_PROGRAM"), b.TempDir()
	if program == "" {
		b.Skip("run by make bench")
	}
	for app := range 2000 {
		for i, text := range strings.Split(strings.ReplaceAll(application, "NAME", fmt.Sprint("app-", app)), "---\n") {
			if err := os.WriteFile(filepath.Join(folder, fmt.Sprintf("%d-%d.yaml", app, i)), []byte(text), 0o600); err != nil {
				b.Fatal(err)
			}
		}
	}
	var cpuSeconds float64
	for b.Loop() {
		command := exec.Command(program, "upgrade", "check", "--to", "1.33", "-f", folder)
		output, err := command.Output()
		if !strings.HasSuffix(string(output), "Objects: 10000, blocking: 2000, warnings: 0, unchecked: 0.\n") {
			b.Fatalf("%v: %s", err, output[max(len(output)-500, 0):])
		}
		cpuSeconds += (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
	}
	b.ReportMetric(cpuSeconds/float64(b.N), "cpu-s/op")
}
