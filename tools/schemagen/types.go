package main

import (
	"go/ast"
	"go/types"
	"log"
	"reflect"
	"slices"
	"strings"
)

// namedType is a type declaration.
type namedType struct {
	pkg     *goPackage
	file    *ast.File
	name    string
	expr    ast.Expr
	comment comment
}

// goType is a type with its names followed down to a struct, a list, a map or a basic type.
type goType struct {
	pointer   bool
	named     *namedType // the last name followed; nil if there was none
	basic     string     // such as "int32" or "[]byte"
	list, set *goType    // the element of a slice or a map
}

// member is a field of a struct, as JSON sees it.
type member struct {
	goName, name string
	omitEmpty    bool
	omitZero     bool
	comment      comment
	owner        *namedType
	expr         ast.Expr
}

func (t *namedType) String() string { return t.pkg.path + "." + t.name }

// definitionName turns k8s.io/api/core/v1.Pod into io.k8s.api.core.v1.Pod.
func (t *namedType) definitionName() string {
	return "io.k8s." + strings.ReplaceAll(strings.TrimPrefix(t.String(), "k8s.io/"), "/", ".")
}

func (t *namedType) isKind() bool {
	structure, ok := t.expr.(*ast.StructType)
	return ok && ast.IsExported(t.name) && slices.ContainsFunc(structure.Fields.List, func(f *ast.Field) bool {
		return f.Names == nil && strings.HasSuffix(types.ExprString(f.Type), "TypeMeta")
	})
}

// members lists a struct's fields, with those of inlined structs in their place.
func (t *namedType) members() []member {
	structure, ok := t.expr.(*ast.StructType)
	if !ok {
		return t.resolve(t.expr).named.members()
	}
	var members []member
	for _, f := range structure.Fields.List {
		var tag []string
		if f.Tag != nil {
			tag = strings.Split(reflect.StructTag(strings.Trim(f.Tag.Value, "`")).Get("json"), ",")
		}
		switch {
		case f.Names == nil && (tag == nil || tag[0] == ""):
			members = append(members, t.resolve(f.Type).named.members()...)
		case tag != nil && tag[0] != "-":
			m := member{
				name: tag[0], omitEmpty: slices.Contains(tag[1:], "omitempty"), omitZero: slices.Contains(tag[1:], "omitzero"),
				comment: commentOf(f.Doc), owner: t, expr: f.Type,
			}
			if f.Names != nil {
				m.goName = f.Names[0].Name
			}
			members = append(members, m)
		}
	}
	return members
}

func (m member) resolve() *goType { return m.owner.resolve(m.expr) }

// resolve reads a type expression that occurs in t's declaration.
func (t *namedType) resolve(expr ast.Expr) *goType {
	switch expr := expr.(type) {
	case *ast.StarExpr:
		target := t.resolve(expr.X)
		target.pointer = true
		return target
	case *ast.ArrayType:
		if types.ExprString(expr.Elt) == "byte" {
			return &goType{basic: "[]byte"}
		}
		return &goType{list: t.resolve(expr.Elt)}
	case *ast.MapType:
		return &goType{set: t.resolve(expr.Value)}
	case *ast.Ident:
		if named := t.pkg.types[expr.Name]; named != nil {
			return named.follow()
		}
		return &goType{basic: expr.Name}
	case *ast.SelectorExpr:
		if from := t.pkg.imported(t.file, types.ExprString(expr.X)); from != nil && from.types[expr.Sel.Name] != nil {
			return from.types[expr.Sel.Name].follow()
		}
	}
	log.Fatalf("%s: cannot read the type %s", t, types.ExprString(expr))
	return nil
}

func (t *namedType) follow() *goType {
	if _, isStruct := t.expr.(*ast.StructType); isStruct {
		return &goType{named: t}
	}
	underlying := t.resolve(t.expr)
	underlying.named = t
	return underlying
}

// element is the type of a list's or a map's values, or nil.
func (t *goType) element() *goType {
	if t.list != nil {
		return t.list
	}
	return t.set
}

func (t *goType) isStruct() bool { return t.basic == "" && t.element() == nil }
