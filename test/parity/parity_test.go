// Package parity compares Pinnace's API with real Kubernetes.
//
// A recording in testdata holds valid objects, and what Kubernetes answered when each was changed in one place and
// sent as a dry-run create or update. The wording of messages is not compared.
//
// If REFERENCE_BIN names a folder with etcd and kube-apiserver, the answers come from those and not from the
// recordings. With -record as well, each NAME.yaml rewrites NAME.json.gz and every NAME-*.json.gz;
// -run /NAME narrows both to one set.
//
// Those recordings are of the default version. For each other, testdata/versions holds the answers that differ, and
// those about what it adds. With its programs in REFERENCE_BIN, -run OtherVersions -record rewrites them.
package parity

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

const (
	recordingSuffix = ".json.gz"
)

var differencesShown = flag.Int("differences", 20, "how many differences of a set to show")

var record = flag.Bool("record", false, "rewrite the recordings from the YAML beside them; needs REFERENCE_BIN")

func TestAnswersMatchKubernetes(t *testing.T) {
	referenceBin := os.Getenv("REFERENCE_BIN")
	if *record {
		if referenceBin == "" {
			t.Fatal("-record needs real Kubernetes: set REFERENCE_BIN to a folder with etcd and kube-apiserver")
		}
		rewriteRecordings(t, referenceBin)
	}
	for _, file := range testdata(t, recordingSuffix) {
		t.Run(setName(file), func(t *testing.T) {
			t.Parallel()
			set := readRecording(t, file)
			if referenceBin != "" && !*record {
				set.fillFrom(t, connect(t, startReference(t, referenceBin)))
			}
			// The answers come from an API server alone. A controller would, for one, bind a claim between two updates.
			pinnace := clustertest.Start(t, cluster.Config{Controllers: []string{}})
			compare(t, set, connect(t, pinnace.RESTConfig()))
		})
	}
}

func setName(file string) string { return strings.TrimSuffix(filepath.Base(file), recordingSuffix) }

func compare(t *testing.T, set *recording, pinnace *server) {
	differences, known := 0, 0
	for c, got := range pinnace.answers(set) {
		if text(got) == text(c.Want) {
			continue
		}
		if differences++; set.knownToDiffer(c) {
			known++
		} else if differences-known <= *differencesShown {
			t.Errorf("%s\n  want %.600s\n  got  %.600s", set.title(c), text(c.Want.without(got)), text(got.without(c.Want)))
		}
	}
	t.Logf("%d of %d answers match Kubernetes %s", len(set.Cases)-differences, len(set.Cases), set.Version)
}

func testdata(t *testing.T, suffix string) []string {
	files, err := filepath.Glob(filepath.Join("testdata", "*"+suffix))
	if err != nil || len(files) == 0 {
		t.Fatalf("no *%s in testdata: %v", suffix, err)
	}
	return files
}
