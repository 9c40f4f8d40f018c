package apiserver

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/object"
)

func (c *call) table(objects []object.Object, listMeta metav1.ListMeta, withHeaders bool) *metav1.Table {
	kind, now := c.target.BodyKind(), c.Clock.Now()
	table := &metav1.Table{ListMeta: listMeta, Rows: make([]metav1.TableRow, len(objects))}
	for _, column := range kind.Columns {
		if withHeaders {
			table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{
				Name: column.Name, Type: column.Type, Format: column.Format, Description: column.Description, Priority: column.Priority,
			})
		}
	}
	for i, obj := range objects {
		row := &table.Rows[i]
		row.Cells = make([]any, len(kind.Columns))
		for j, column := range kind.Columns {
			row.Cells[j] = column.Cell(obj, now)
		}
		if kind.RowConditions != nil {
			row.Conditions = kind.RowConditions(obj)
		}
		switch c.format.include {
		case metav1.IncludeNone:
		case metav1.IncludeObject:
			row.Object.Object = object.WithKind(obj, kind.GroupVersionKind())
		default:
			row.Object.Object = metadataOf(obj, c.format.as.GroupVersion())
		}
	}
	return table
}
