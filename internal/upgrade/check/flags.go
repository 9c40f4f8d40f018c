package check

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

var (
	// componentName finds a program in a command line, an image, a file's name or a variable such as KUBELET_ARGS.
	componentName = regexp.MustCompile(`(?i)(?:^|[\s/="'$])(kube[-_](?:apiserver|controller[-_]manager|scheduler|proxy)|kubelet)(?:$|[\s.:_@"']|-amd64|-arm64)`)
	// flagPattern takes a value after "=" or after spaces. Gates and ciphers may have a space after each comma.
	flagPattern = regexp.MustCompile(`--([a-z][a-z0-9_-]*)(?:(=|[ \t]+(?:\\\n\s*)?)\\?["']?((?:[^\s"'\\,-](?:[^\s"'\\,]|,(?:[ \t]|\\\n)*)*)?))?`)
	commentLine = regexp.MustCompile(`(?m)^[ \t]*[#;].*$`)
)

// componentIn returns the first component that one of the texts names.
func componentIn(texts ...string) string {
	for _, text := range texts {
		if !strings.Contains(text, "kube") && !strings.Contains(text, "KUBE") {
			continue
		}
		if match := componentName.FindStringSubmatch(text); match != nil {
			return strings.ReplaceAll(strings.ToLower(match[1]), "_", "-")
		}
	}
	return ""
}

// checkFlags reads a command line, a script or a unit. placeOf gets a text and the offset of its flag.
func (e *examination) checkFlags(component, line string, placeOf func(text string, offset int) Place) {
	for _, at := range flagPattern.FindAllStringSubmatchIndex(line, -1) {
		s := setting{component: component, flag: line[at[2]:at[3]], placeOf: func(text string) Place { return placeOf(text, at[0]) }}
		// A boolean flag takes no value after a space.
		if at[6] >= 0 && (s.flag != "runonce" || line[at[4]] == '=') {
			s.value = line[at[6]:at[7]]
		}
		e.checkSetting(s)
	}
}

func commandLine(container any) []string {
	return append(textsAt(container, "command"), textsAt(container, "args")...)
}

// checkComponentContainer passes over other programs, whose flags of the same names mean other things.
func (e *examination) checkComponentContainer(obj Object, container any) {
	line := strings.Join(commandLine(container), " ")
	program, _, _ := strings.Cut(line, " -")
	if program = strings.TrimSpace(program); strings.HasPrefix(line, "-") {
		program = ""
	} else if slices.Contains([]string{"sh", "bash"}, path.Base(program)) {
		program = withoutFlags(line)
	}
	if component := componentIn(program, textAt(container, "image")); component != "" {
		e.checkFlags(component, line, func(text string, _ int) Place { return obj.placeOf(text) })
	}
}

// flagFile is a file of flags, such as kubeadm-flags.env or a systemd unit.
type flagFile struct{ name, text string }

func isFlagFile(name string, text []byte) bool {
	if manifest.IsManifestName(path.Base(name)) || strings.Contains(string(text), "apiVersion") {
		return false
	}
	return flagPattern.Match(text) || componentIn(string(text)) != "" && strings.Contains(string(text), "=")
}

func (e *examination) checkFlagFile(file flagFile) {
	text := commentLine.ReplaceAllString(file.text, "")
	_, command, _ := strings.Cut(text, "ExecStart=")
	component := cmp.Or(componentIn(withoutFlags(command), path.Base(file.name), withoutFlags(text), file.name), "the component")
	e.checkFlags(component, text, func(wanted string, offset int) Place {
		offset += max(strings.Index(text[offset:], wanted), 0)
		return Place{File: file.name, Line: 1 + strings.Count(text[:offset], "\n")}
	})
}

// withoutFlags leaves what may name the program: the values of flags often name other components.
func withoutFlags(text string) string { return flagPattern.ReplaceAllString(text, "") }
