package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const metaPackage = "k8s.io/apimachinery/pkg/apis/meta/v1"

// source is the k8s.io modules at one version. Packages are parsed as they are asked for.
type source struct {
	folders  map[string]string // by module
	packages map[string]*goPackage
}

type goPackage struct {
	source    *source
	path      string
	types     map[string]*namedType
	constants []constant
}

type constant struct{ name, typeName, value, comment string }

// openSource finds the modules at a version such as "@v0.32.3", or for "" at the version that root requires.
func openSource(root, version string) (*source, error) {
	s := &source{folders: map[string]string{}, packages: map[string]*goPackage{}}
	for _, module := range []string{"k8s.io/api", "k8s.io/apimachinery", "k8s.io/apiextensions-apiserver", "k8s.io/kube-aggregator"} {
		command := exec.Command("go", "mod", "download", "-json", module+version)
		command.Dir = root
		if version != "" {
			command.Dir = os.TempDir() // keeps other versions out of root's go.sum
		}
		output, err := command.Output()
		if err != nil {
			return nil, fmt.Errorf("downloading %s%s: %w: %s", module, version, err, output)
		}
		var found struct{ Dir string }
		if err := json.Unmarshal(output, &found); err != nil {
			return nil, err
		}
		s.folders[module] = found.Dir
	}
	return s, nil
}

// kinds lists the types that have a TypeMeta in the wanted group versions.
func (s *source) kinds(wanted func(groupVersion string) bool) []*namedType {
	paths := []string{"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1", "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"}
	folders, _ := filepath.Glob(filepath.Join(s.folders["k8s.io/api"], "*", "v*")) // the pattern is well formed
	for _, folder := range folders {
		paths = append(paths, path.Join("k8s.io/api", filepath.Base(filepath.Dir(folder)), filepath.Base(folder)))
	}
	var kinds []*namedType
	for _, importPath := range paths {
		p := s.load(importPath)
		if group, _ := p.constant("GroupName"); !wanted(path.Join(group, path.Base(importPath))) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(p.types)) {
			if p.types[name].isKind() {
				kinds = append(kinds, p.types[name])
			}
		}
	}
	return kinds
}

// load parses a package. One that does not exist is empty.
func (s *source) load(importPath string) *goPackage {
	if p := s.packages[importPath]; p != nil {
		return p
	}
	p := &goPackage{source: s, path: importPath, types: map[string]*namedType{}}
	s.packages[importPath] = p
	steps := strings.Split(importPath, "/")
	folder := filepath.Join(s.folders[path.Join(steps[:2]...)], filepath.Join(steps[2:]...))
	names, _ := filepath.Glob(filepath.Join(folder, "*.go")) // the pattern is well formed
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") || strings.Contains(filepath.Base(name), "generated") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			log.Fatal(err)
		}
		p.declare(file)
	}
	return p
}

func (p *goPackage) declare(file *ast.File) {
	for _, declaration := range file.Decls {
		general, ok := declaration.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range general.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				doc := spec.Doc
				if doc == nil {
					doc = general.Doc
				}
				p.types[spec.Name.Name] = &namedType{pkg: p, file: file, name: spec.Name.Name, expr: spec.Type, comment: commentOf(doc)}
			case *ast.ValueSpec:
				if general.Tok == token.CONST {
					p.declareConstant(file, spec)
				}
			}
		}
	}
}

func (p *goPackage) declareConstant(file *ast.File, spec *ast.ValueSpec) {
	if len(spec.Values) != 1 {
		return
	}
	c := constant{name: spec.Names[0].Name, comment: strings.Join(commentOf(spec.Doc), " ")}
	value := spec.Values[0]
	if typeName, ok := spec.Type.(*ast.Ident); ok {
		c.typeName = typeName.Name
	}
	if conversion, ok := value.(*ast.CallExpr); ok && len(conversion.Args) == 1 {
		c.typeName, value = fmt.Sprint(conversion.Fun), conversion.Args[0]
	}
	switch value := value.(type) {
	case *ast.BasicLit:
		c.value, _ = strconv.Unquote(value.Value) // only strings matter
	case *ast.SelectorExpr:
		if from := p.imported(file, fmt.Sprint(value.X)); from != nil {
			c.value, _ = from.constant(value.Sel.Name)
		}
	default:
		return
	}
	p.constants = append(p.constants, c)
}

// imported finds the k8s.io package that a file knows by this name.
func (p *goPackage) imported(file *ast.File, name string) *goPackage {
	for _, spec := range file.Imports {
		importPath := strings.Trim(spec.Path.Value, `"`)
		named := spec.Name == nil && path.Base(importPath) == name || spec.Name != nil && spec.Name.Name == name
		if named && strings.HasPrefix(importPath, "k8s.io/") {
			return p.source.load(importPath)
		}
	}
	return nil
}

func (p *goPackage) constant(name string) (string, bool) {
	for _, c := range p.constants {
		if c.name == name {
			return c.value, true
		}
	}
	return "", false
}
