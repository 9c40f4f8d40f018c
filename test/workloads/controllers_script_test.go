package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/jsonpath"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"
)

// scenarioCommands are what a script can say. TARGET is RESOURCE[/NAME[/SUBRESOURCE]], followed by any of
// -l LABELS, -f FIELDS and -n NAMESPACE. VIEW is a JSONPath template in which @Type stands for the condition of that
// type. It is shown for each object; the results are sorted, repeats become "3 x ...", and "; " goes between.
// WANT is that text, or ~ and a regular expression.
var scenarioCommands = map[string]func(*testscript.TestScript, bool, []string){
	"create":  scenarioCommand((*scenario).create),  // FILE...
	"patch":   scenarioCommand((*scenario).patch),   // TARGET YAML
	"delete":  scenarioCommand((*scenario).delete),  // TARGET [POLICY]
	"await":   scenarioCommand((*scenario).await),   // TARGET VIEW WANT
	"still":   scenarioCommand((*scenario).still),   // TARGET VIEW WANT: holds when all work is done
	"set":     scenarioCommand((*scenario).set),     // VARIABLE TARGET VIEW: of the first object
	"event":   scenarioCommand((*scenario).event),   // REGEXP: matches "Kind/name Type Reason: message"
	"advance": scenarioCommand((*scenario).advance), // DURATION [TIMES], or "minute" for the start of the next
	"settle":  scenarioCommand(func(s *scenario, _ []string) error { s.idle(); return nil }),
}

type scenario struct {
	ctx       context.Context
	script    *testscript.TestScript
	clientset kubernetes.Interface
	dynamic   dynamic.Interface
	mapper    apimeta.RESTMapper
	namespace string
	clock     clock.Clock
	idle      func()
}

func scenarioCommand(run func(*scenario, []string) error) func(*testscript.TestScript, bool, []string) {
	return func(script *testscript.TestScript, negated bool, args []string) {
		if negated {
			script.Fatalf("this command cannot be negated")
		}
		s := script.Value("scenario").(*scenario)
		s.script = script
		script.Check(run(s, args))
		script.Setenv("NOW", s.clock.Now().UTC().Format(time.RFC3339))
	}
}

// begin gives the script a namespace $NS, and $KIND as a name for a custom kind.
func (s *scenario) begin(ctx context.Context, env *testscript.Env, config *rest.Config) error {
	s.ctx, s.clientset, s.dynamic = ctx, kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config)
	suffix := utilrand.String(5)
	s.namespace = "test-" + suffix
	env.Values["scenario"] = s
	env.Setenv("NS", s.namespace)
	env.Setenv("KIND", "Widget"+suffix)
	if _, err := s.clientset.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	return errors.Join(s.discover(), s.eventually(func() error {
		_, err := s.clientset.CoreV1().ServiceAccounts(s.namespace).Get(ctx, "default", metav1.GetOptions{})
		return err
	}))
}

func (s *scenario) discover() error {
	groups, err := restmapper.GetAPIGroupResources(s.clientset.Discovery())
	s.mapper = restmapper.NewDiscoveryRESTMapper(groups)
	return err
}

func (s *scenario) eventually(check func() error) error {
	deadline := time.Now().Add(*scenarioPatience)
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

func (s *scenario) resource(name, namespace string) (dynamic.ResourceInterface, error) {
	var kind schema.GroupVersionKind
	err := s.eventually(func() (err error) {
		if kind, err = s.mapper.KindFor(schema.GroupVersionResource{Resource: name}); err != nil {
			return errors.Join(err, s.discover())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	mapping, err := s.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == apimeta.RESTScopeNameRoot {
		namespace = ""
	}
	return s.dynamic.Resource(mapping.Resource).Namespace(namespace), nil
}

// scenarioTarget is the objects that a command is about.
type scenarioTarget struct {
	dynamic.ResourceInterface
	options      metav1.ListOptions
	subresources []string
}

func (s *scenario) target(args []string) (target scenarioTarget, rest []string) {
	path, namespace := strings.Split(args[0], "/"), s.namespace
	flags := map[string]*string{"-l": &target.options.LabelSelector, "-f": &target.options.FieldSelector, "-n": &namespace}
	for rest = args[1:]; len(rest) > 1 && flags[rest[0]] != nil; rest = rest[2:] {
		*flags[rest[0]] = rest[1]
	}
	if len(path) > 1 {
		target.options.FieldSelector, target.subresources = "metadata.name="+path[1], path[2:]
	}
	var err error
	target.ResourceInterface, err = s.resource(path[0], namespace)
	s.script.Check(err)
	return target, rest
}

// each fails if the target has no objects.
func (s *scenario) each(target scenarioTarget, do func(name string) error) error {
	list, err := target.List(s.ctx, target.options)
	if err != nil || len(list.Items) == 0 {
		return cmp.Or(err, errors.New("there is no such object"))
	}
	for _, item := range list.Items {
		err = errors.Join(err, do(item.GetName()))
	}
	return err
}

func (s *scenario) create(files []string) error {
	for _, file := range files {
		for document := range strings.SplitSeq(os.Expand(s.script.ReadFile(file), s.script.Getenv), "\n---\n") {
			var obj unstructured.Unstructured
			s.script.Check(yaml.Unmarshal([]byte(document), &obj))
			resource, err := s.resource(strings.ToLower(obj.GetKind()), s.namespace)
			s.script.Check(err)
			if _, err := resource.Create(s.ctx, &obj, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scenario) patch(args []string) error {
	target, args := s.target(args)
	patch, err := yaml.YAMLToJSON([]byte(args[0]))
	s.script.Check(err)
	return s.each(target, func(name string) error {
		_, err := target.Patch(s.ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, target.subresources...)
		return err
	})
}

func (s *scenario) delete(args []string) error {
	target, args := s.target(args)
	policy := metav1.DeletePropagationBackground
	if len(args) > 0 {
		policy = metav1.DeletionPropagation(args[0])
	}
	return s.each(target, func(name string) error {
		return target.Delete(s.ctx, name, metav1.DeleteOptions{PropagationPolicy: &policy})
	})
}

func (s *scenario) view(target scenarioTarget, template string) ([]string, error) {
	path := jsonpath.New("view").AllowMissingKeys(true)
	s.script.Check(path.Parse(regexp.MustCompile(`\{@(\w+)`).ReplaceAllString(template, `{.status.conditions[?(@.type=="$1")]`)))
	list, err := target.List(s.ctx, target.options)
	if err != nil {
		return nil, err
	}
	var views []string
	for _, item := range list.Items {
		var text strings.Builder
		if err := path.Execute(&text, item.Object); err != nil {
			return nil, err
		}
		views = append(views, text.String())
	}
	slices.Sort(views)
	return views, nil
}

func (s *scenario) compare(args []string) error {
	target, args := s.target(args)
	views, err := s.view(target, args[0])
	if err != nil {
		return err
	}
	counts := map[string]int{}
	for _, view := range views {
		counts[view]++
	}
	views = slices.Compact(views)
	for i, view := range views {
		if counts[view] > 1 {
			views[i] = fmt.Sprintf("%d x %s", counts[view], view)
		}
	}
	got, want := strings.Join(views, "; "), args[1]
	if pattern, ok := strings.CutPrefix(want, "~"); got == want || ok && regexp.MustCompile(pattern).MatchString(got) {
		return nil
	}
	return fmt.Errorf("got %q, want %q", got, want)
}

func (s *scenario) await(args []string) error {
	return s.eventually(func() error { return s.compare(args) })
}

func (s *scenario) still(args []string) error {
	s.idle()
	return s.compare(args)
}

func (s *scenario) set(args []string) error {
	target, rest := s.target(args[1:])
	views, err := s.view(target, rest[0])
	if err != nil || len(views) == 0 {
		return cmp.Or(err, errors.New("there is no such object"))
	}
	s.script.Setenv(args[0], views[0])
	return nil
}

func (s *scenario) event(args []string) error {
	pattern := regexp.MustCompile("^" + args[0])
	return s.eventually(func() error {
		var seen []string
		for _, namespace := range []string{s.namespace, metav1.NamespaceDefault} {
			list, err := s.clientset.CoreV1().Events(namespace).List(s.ctx, metav1.ListOptions{})
			if err != nil {
				return err
			}
			for _, e := range list.Items {
				seen = append(seen, fmt.Sprintf("%s/%s %s %s: %s", e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Type, e.Reason, e.Message))
			}
		}
		if !slices.ContainsFunc(seen, pattern.MatchString) {
			return fmt.Errorf("no such event among:\n%s", strings.Join(seen, "\n"))
		}
		return nil
	})
}

func (s *scenario) advance(args []string) error {
	if len(args) > 1 {
		times, err := strconv.Atoi(args[1])
		for ; times > 0 && err == nil; times-- {
			err = s.advance(args[:1])
		}
		return err
	}
	s.idle()
	now := s.clock.Now()
	duration, err := now.Truncate(time.Minute).Add(time.Minute).Sub(now), error(nil)
	if args[0] != "minute" {
		duration, err = time.ParseDuration(args[0])
	}
	s.clock.Sleep(duration) // a fake clock jumps
	return err
}
