// Package audit writes Kubernetes' audit log: a line of JSON for each stage of each request that a policy selects.
package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"gopkg.in/natefinch/lumberjack.v2"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	kubeaudit "k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/audit/policy"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

// Config says what is logged and where. The zero value means no audit.
type Config struct {
	// PolicyFile is the path of a Policy.
	PolicyFile string
	// LogPath is the log's file, or "-" for standard output.
	LogPath string
	// MaxSize is the size in megabytes at which the file is rotated. Zero means 100.
	MaxSize int
	// MaxBackups and MaxAge, in days, bound the rotated files. Zero means no bound.
	MaxBackups, MaxAge int
}

// Auditor is safe for concurrent use.
type Auditor struct {
	policy kubeaudit.PolicyRuleEvaluator
	log    *slog.Logger

	mu      sync.Mutex
	out     io.Writer // nil once closed
	close   func() error
	failing bool
}

// Open reads the policy and opens the log. Trouble with later writes is reported to log.
func Open(config Config, log *slog.Logger) (*Auditor, error) {
	switch {
	case config.PolicyFile == "":
		return nil, errors.New("the --audit-log flags log nothing without a policy: add --audit-policy-file")
	case config.LogPath == "":
		return nil, errors.New("--audit-policy-file has nowhere to log to: add --audit-log-path with a file, or with - for standard output")
	case min(config.MaxSize, config.MaxBackups, config.MaxAge) < 0:
		return nil, errors.New("--audit-log-maxsize, --audit-log-maxbackup or --audit-log-maxage is negative: give 0 or more")
	}
	a := &Auditor{log: log, out: os.Stdout, close: func() error { return nil }}
	var err error
	if a.policy, err = readPolicy(config.PolicyFile); err != nil {
		return nil, fmt.Errorf("--audit-policy-file %s: %w", config.PolicyFile, err)
	}
	if config.LogPath == "-" {
		return a, nil
	}
	file, err := openLog(config)
	if err != nil {
		return nil, fmt.Errorf("--audit-log-path %s: %w; choose a file that this user may write", config.LogPath, err)
	}
	a.out, a.close = file, file.Close
	return a, nil
}

func readPolicy(path string) (kubeaudit.PolicyRuleEvaluator, error) {
	data, err := manifest.ReadSettings(path)
	if err != nil {
		return nil, err
	}
	// The library passes over a misspelt field, which makes a rule match more than it was meant to.
	var file auditv1.Policy
	if err := yaml.UnmarshalStrict(data, &file); err != nil {
		return nil, err
	}
	if file.GroupVersionKind() != auditv1.SchemeGroupVersion.WithKind("Policy") {
		return nil, errors.New("it must have apiVersion audit.k8s.io/v1 and kind Policy")
	}
	rules, err := policy.LoadPolicyFromBytes(data)
	if err != nil {
		return nil, err
	}
	return policy.NewPolicyRuleEvaluator(rules), nil
}

// openLog makes the file private, and rotation passes the mode on. A device or a pipe is written as it is.
func openLog(config Config) (io.WriteCloser, error) {
	if err := os.MkdirAll(filepath.Dir(config.LogPath), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(config.LogPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return file, nil
	}
	rotated := &lumberjack.Logger{Filename: config.LogPath, MaxSize: config.MaxSize, MaxBackups: config.MaxBackups, MaxAge: config.MaxAge}
	return rotated, errors.Join(file.Chmod(0o600), file.Close())
}

// write lets the request go on if the log fails, as Kubernetes does.
func (a *Auditor) write(event *auditv1.Event) {
	line, err := json.Marshal(event)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.out == nil {
		return
	}
	if err == nil {
		_, err = a.out.Write(append(line, '\n'))
	}
	if err != nil && !a.failing {
		a.log.Error("audit events are being lost", "error", err)
	}
	a.failing = err != nil
}

// Close closes the log.
func (a *Auditor) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.out = nil
	return a.close()
}
