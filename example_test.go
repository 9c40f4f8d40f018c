package pinnace_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pinnace-k8s/pinnace"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleStart() {
	ctx := context.Background()
	cluster, err := pinnace.Start(ctx, pinnace.Config{SimNodes: 3})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	nodes, err := kubernetes.NewForConfigOrDie(cluster.RESTConfig()).CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	fmt.Println(len(nodes.Items), err)
	// Output: 3 <nil>
}

func ExampleCluster_Advance() {
	ctx := context.Background()
	cluster := must(pinnace.Start(ctx, pinnace.Config{SimNodes: 1}))
	defer cluster.Close()
	batch := kubernetes.NewForConfigOrDie(cluster.RESTConfig()).BatchV1()

	cron := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "backup"}}
	cron.Spec.Schedule = "@every 1h"
	cron.Spec.JobTemplate.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "backup", Image: "backup:1"}},
	}
	must(batch.CronJobs("default").Create(ctx, cron, metav1.CreateOptions{}))

	if err := cluster.Advance(ctx, 150*time.Minute); err != nil {
		log.Fatal(err)
	}
	for _, job := range must(batch.Jobs("default").List(ctx, metav1.ListOptions{})).Items {
		fmt.Println("succeeded:", job.Status.Succeeded)
	}
	// Output:
	// succeeded: 1
	// succeeded: 1
}

func ExampleCluster_Fork() {
	ctx := context.Background()
	prepared := must(pinnace.Start(ctx, pinnace.Config{Manifests: []string{"examples/demo/web.yaml"}}))
	defer prepared.Close()
	fork := must(prepared.Fork(ctx))
	defer fork.Close()

	for _, cluster := range []*pinnace.Cluster{fork, prepared, fork} {
		deployments := kubernetes.NewForConfigOrDie(cluster.RESTConfig()).AppsV1().Deployments("default")
		fmt.Println(deployments.Delete(ctx, "web", metav1.DeleteOptions{}))
	}
	// Output:
	// <nil>
	// <nil>
	// deployments.apps "web" not found
}

func ExampleCluster_Inject() {
	ctx := context.Background()
	cluster := must(pinnace.Start(ctx, pinnace.Config{}))
	defer cluster.Close()
	namespaces := kubernetes.NewForConfigOrDie(cluster.RESTConfig()).CoreV1().Namespaces()

	remove := must(cluster.Inject(pinnace.Fault{Verbs: []string{"update"}, Resource: "namespaces", Code: http.StatusConflict, Times: 1}))
	for range 2 {
		_, err := namespaces.Update(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.UpdateOptions{})
		fmt.Println("conflict:", apierrors.IsConflict(err))
	}
	fmt.Println("hits:", remove())
	// Output:
	// conflict: true
	// conflict: false
	// hits: 1
}
