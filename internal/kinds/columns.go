package kinds

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
)

// Column is one column of a kind's table.
type Column[T Object] struct {
	Name        string
	Type        string // an OpenAPI type; empty means "string"
	Format      string
	Priority    int32 // above 0, the column shows only with -o wide
	Description string
	Cell        func(obj T, now time.Time) any
	Minors      string // the versions that have the column, as in "33-"; empty means all
}

// In limits a column to a range of minor versions.
func (c Column[T]) In(minors string) Column[T] {
	c.Minors = minors
	return c
}

// NameColumn is the first column of nearly every table.
func NameColumn[T Object]() Column[T] {
	return Column[T]{
		Name: "Name", Format: "name", Description: metav1.ObjectMeta{}.SwaggerDoc()["name"],
		Cell: func(obj T, _ time.Time) any { return obj.GetName() },
	}
}

// AgeColumn shows the time since an object was created.
func AgeColumn[T Object]() Column[T] {
	return Column[T]{
		Name: "Age", Description: metav1.ObjectMeta{}.SwaggerDoc()["creationTimestamp"],
		Cell: func(obj T, now time.Time) any { return Since(obj.GetCreationTimestamp().Time, now) },
	}
}

// CreatedAtColumn shows when an object was created.
func CreatedAtColumn[T Object]() Column[T] {
	return Column[T]{
		Name: "Created At", Type: "date", Description: metav1.ObjectMeta{}.SwaggerDoc()["creationTimestamp"],
		Cell: func(obj T, _ time.Time) any { return obj.GetCreationTimestamp().UTC().Format(time.RFC3339) },
	}
}

// Since prints the time that has passed as tables do, such as "5m3s".
func Since(then, now time.Time) string {
	if then.IsZero() {
		return "<unknown>"
	}
	return duration.HumanDuration(now.Sub(then))
}

// OrNone prints an empty cell as "<none>".
func OrNone(text string) string {
	if text == "" {
		return "<none>"
	}
	return text
}
