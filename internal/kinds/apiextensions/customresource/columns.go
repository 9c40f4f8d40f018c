package customresource

import (
	"cmp"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/jsonpath"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func (v *version) columns() []kinds.Column[custom] {
	declared := v.AdditionalPrinterColumns
	if len(declared) == 0 {
		declared = []apiextensionsv1.CustomResourceColumnDefinition{{
			Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp", Description: metav1.ObjectMeta{}.SwaggerDoc()["creationTimestamp"],
		}}
	}
	columns := []kinds.Column[custom]{kinds.NameColumn[custom]()}
	for _, column := range declared {
		columns = append(columns, kinds.Column[custom]{
			Name: column.Name, Type: column.Type, Format: column.Format, Priority: column.Priority,
			Description: cmp.Or(column.Description, "Custom resource definition column (in JSONPath format): "+column.JSONPath),
			Cell:        func(obj custom, now time.Time) any { return cell(column, obj, now) },
		})
	}
	return columns
}

// cell shows the first value that the column's path finds, and nothing if that is of another type.
func cell(column apiextensionsv1.CustomResourceColumnDefinition, obj custom, now time.Time) any {
	path := jsonpath.New(column.Name).AllowMissingKeys(true) // it keeps state as it runs, so cannot be shared
	if path.Parse("{"+column.JSONPath+"}") != nil {
		return nil
	}
	found, err := path.FindResults(obj.Object)
	if err != nil || len(found) == 0 || len(found[0]) == 0 {
		return nil
	}
	if column.Type != "string" {
		return typedCell(column.Type, found[0][0].Interface(), now)
	}
	var text strings.Builder
	if path.PrintResults(&text, found[0][:1]) != nil {
		return nil
	}
	return text.String()
}

func typedCell(columnType string, value any, now time.Time) any {
	switch value := value.(type) {
	case int64:
		return map[string]any{"integer": value, "number": float64(value)}[columnType]
	case float64:
		return map[string]any{"integer": int64(value), "number": value}[columnType]
	case bool:
		if columnType == "boolean" {
			return value
		}
	case string:
		if columnType == "date" {
			var then metav1.Time
			if then.UnmarshalQueryParameter(value) != nil {
				return "<invalid>"
			}
			return kinds.Since(then.Time, now)
		}
	}
	return nil
}
