package check_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"

	"github.com/pinnace-k8s/pinnace/internal/upgrade/check"
)

var expectation = regexp.MustCompile(` # => (\S+ ?\S*) ?(.*)`)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func examineFile(t *testing.T, name string, data []byte) *check.Report {
	target, err := check.ParseTarget(name)
	must(t, err)
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, data, 0o600))
	var inventory check.Inventory
	inventory.AddPath(path, nil)
	return check.Examine(&inventory, target)
}

func TestFilesGiveTheirFindingsHoweverTheyAreSaved(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/files.txtar")
	must(t, err)
	for _, file := range archive.Files {
		var want []string
		says := map[int]string{}
		for i, line := range strings.Split(string(file.Data), "\n") {
			if match := expectation.FindStringSubmatch(line); match != nil {
				want, says[i+1] = append(want, fmt.Sprint(i+1, " ", match[1])), match[2]
			}
		}
		slices.Sort(want)
		plain := expectation.ReplaceAll(file.Data, nil)
		windows := bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n"))
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(windows)
		for form, data := range map[string][]byte{"plain": plain, "BOM and CRLF": append([]byte("\uFEFF"), windows...), "UTF-16": utf16} {
			report := examineFile(t, file.Name, data)
			var got []string
			for _, f := range report.Findings {
				got = append(got, fmt.Sprint(f.Line, " ", f.Rule, " ", f.Severity))
				if !strings.Contains(f.Message+" "+f.Fix, says[f.Line]) || f.Fix == "" || filepath.Base(f.File) != file.Name {
					t.Errorf("%s, %s: %+v does not say %q", file.Name, form, f, says[f.Line])
				}
			}
			for _, gap := range report.Unchecked {
				got = append(got, fmt.Sprint(gap.Line, " unchecked"))
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("%s, %s:\n got %q\nwant %q", file.Name, form, got, want)
			}
		}
	}
}

func TestSARIFHasResultsWithPlacesAndSaysWhatIsUnchecked(t *testing.T) {
	var out bytes.Buffer
	must(t, examineFile(t, "1.25-a b.yaml", []byte("a: b: c\n---\napiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: x}\n")).WriteSARIF(&out))
	type entry struct {
		RuleID, Level string
		Message       struct{ Text string }
		Locations     []struct {
			PhysicalLocation struct {
				ArtifactLocation struct{ URI string }
				Region           struct{ StartLine int }
			}
		}
	}
	var log struct {
		Version string
		Runs    []struct {
			Results     []entry
			Invocations []struct {
				ExecutionSuccessful        bool
				ToolExecutionNotifications []entry
			}
		}
	}
	must(t, json.Unmarshal(out.Bytes(), &log))
	result, invocation := log.Runs[0].Results[0], log.Runs[0].Invocations[0]
	at := result.Locations[0].PhysicalLocation
	if log.Version != "2.1.0" || result.RuleID != "removed-api" || result.Level != "error" || !strings.Contains(result.Message.Text, "Fix: Use batch/v1.") ||
		at.Region.StartLine != 3 || !strings.HasPrefix(at.ArtifactLocation.URI, "file:///") || !strings.HasSuffix(at.ArtifactLocation.URI, "a%20b.yaml") ||
		invocation.ExecutionSuccessful || len(invocation.ToolExecutionNotifications) != 1 {
		t.Errorf("got %s", &out)
	}
}
