package codec

import (
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestItemsThatShareMemoryAreEncodedAsEachAlone(t *testing.T) {
	containers := []corev1.Container{{Name: "a", Args: []string{"1", "2", "3"}}, {Name: "b"}, {Name: "c"}}
	labels := map[string]string{"app": "<web>"}
	var items []any
	for i := range 300 {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), Labels: labels, Finalizers: containers[0].Args[:i%4]}}
		pod.Spec.Containers, pod.Spec.Priority = containers[:i%4], new(int32(i))
		// Each of these has the address of another part, and a type or a length of its own.
		items = append(items, pod, &pod.TypeMeta, &containers[0], &containers[0].Name, containers[:1])
	}
	want := []byte("before")
	for _, item := range items {
		alone, err := json.Marshal(item)
		if err != nil {
			t.Fatal(err)
		}
		want = append(append(want, ','), alone...)
	}
	got, err := AppendJSONItems([]byte("before"), len(items), func(i int) any { return items[i] })
	if err != nil || string(got) != string(want) {
		t.Errorf("error %v, and got\n%s\nwant\n%s", err, got, want)
	}
}
