package release

import (
	"cmp"
	_ "embed"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

//go:generate go run -C ../../tools/schemagen . -root ../.. 1.32.3 1.31.4 1.33.4 1.34.3

// DefaultMinor is the version that is served unless another is asked for.
const DefaultMinor = 32

// versions lists what Pinnace can serve, oldest first.
var versions = []minorVersion{
	{minor: 31, patch: 4, laterFields: laterFields131},
	{minor: 32, patch: 3, laterFields: laterFields132},
	{minor: 33, patch: 4, laterFields: laterFields133},
	{minor: 34, patch: 3, laterFields: laterFields134},
}

// extraGates are on in Pinnace wherever a version has them.
var extraGates = []string{
	"ComponentFlagz", "ComponentStatusz", "DynamicResourceAllocation", "InPlacePodVerticalScaling",
	"KubeletFineGrainedAuthz", "PodLevelResources", "PodLogsQuerySplitStreams", "SchedulerAsyncPreemption",
}

// extraAPIsGate is the gate that the resources marked as extra depend on.
const extraAPIsGate = "DynamicResourceAllocation"

// gatedRoute is a resource.group or resource.group/subresource that needs a gate, and a version no older than since.
type gatedRoute struct {
	route, gate string
	since       int
}

var gatedRoutes = []gatedRoute{
	{route: "clustertrustbundles.certificates.k8s.io", gate: "ClusterTrustBundle"},
	{route: "pods/resize", gate: "InPlacePodVerticalScaling", since: 32},
	{route: "storageversionmigrations.storagemigration.k8s.io", gate: "StorageVersionMigrator"},
}

var (
	//go:embed gates.txt
	gateTable string
	//go:embed resources.txt
	resourceTable string
)

// minorVersion holds the facts about one Kubernetes version.
type minorVersion struct {
	minor, patch int
	// laterFields lists, by Go type, the JSON fields that only later versions have.
	laterFields func() map[string][]string

	// The rest is read from the tables by load.
	gates      []Gate   // sorted by name
	graduated  []string // gates that are gone, and whose behaviour is always on
	earlyGates []Gate   // of later versions; Pinnace takes them already, and does not list them
	// resources says for each group version and resource whether it is served unasked: on, off or extra.
	resources map[string]map[string]string
}

func (v *minorVersion) String() string { return "1." + strconv.Itoa(v.minor) }

// Versions lists the versions that Options may name, oldest first, as in "1.31".
func Versions() []string {
	names := make([]string, len(versions))
	for i := range versions {
		names[i] = versions[i].String()
	}
	return names
}

// findVersion accepts 1.32, v1.32 and 1.32.3.
func findVersion(name string) (*minorVersion, error) {
	plain := strings.TrimPrefix(cmp.Or(name, "1."+strconv.Itoa(DefaultMinor)), "v")
	for _, v := range versions {
		if plain == v.String() || plain == fmt.Sprintf("%s.%d", &v, v.patch) {
			return v.load(), nil
		}
	}
	return nil, fmt.Errorf("Kubernetes version %q is not supported: use one of %s", name, strings.Join(Versions(), ", "))
}

func (v minorVersion) load() *minorVersion {
	v.loadGates()
	v.loadResources()
	return &v
}

func (v *minorVersion) loadGates() {
	column := 0
	for row := range rowsOf(gateTable) {
		if column == 0 {
			column = slices.Index(row, v.String())
			continue
		}
		switch name, cell := row[0], row[column]; cell {
		case "-":
		case "always":
			v.graduated = append(v.graduated, name)
		case "early":
			v.earlyGates = append(v.earlyGates, Gate{Name: name, Stage: Alpha})
		default:
			stage := map[string]Stage{"alpha": Alpha, "beta": Beta, "ga": GA, "deprecated": Deprecated}[strings.TrimRight(cell, "+!")]
			v.gates = append(v.gates, Gate{Name: name, Stage: stage, Default: strings.Contains(cell, "+"), Locked: strings.Contains(cell, "!")})
		}
	}
}

func (v *minorVersion) loadResources() {
	v.resources = map[string]map[string]string{}
	for row := range rowsOf(resourceTable) {
		groupVersion, served := row[0], row[2]
		if !v.within(row[1]) {
			continue
		}
		if v.resources[groupVersion] == nil {
			v.resources[groupVersion] = map[string]string{}
		}
		for _, resource := range row[3:] {
			v.resources[groupVersion][resource] = served
		}
	}
}

func (v *minorVersion) within(minors string) bool {
	minor := strconv.Itoa(v.minor) // all have two digits, and so compare as text
	first, last, _ := strings.Cut(minors, "-")
	return first <= minor && minor <= cmp.Or(last, minor)
}

func rowsOf(table string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for line := range strings.Lines(table) {
			if row := strings.Fields(line); len(row) > 0 && line[0] != '#' && !yield(row) {
				return
			}
		}
	}
}
