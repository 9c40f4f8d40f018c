package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// finalizer keeps a Widget until it has left the catalogue, which no owner reference can see to.
const finalizer = "example.com/catalogue"

// catalogue is one ConfigMap that lists the Widgets of all namespaces.
var catalogue = client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "widgets"}

func setUpController(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).For(&Widget{}).Owns(&appsv1.Deployment{}).Complete(reconciler{manager.GetClient()})
}

type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	widget := &Widget{}
	if err := r.Get(ctx, request.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if widget.DeletionTimestamp != nil {
		return ctrl.Result{}, r.finalize(ctx, widget)
	}
	return ctrl.Result{}, r.run(ctx, widget)
}

func (r reconciler) run(ctx context.Context, widget *Widget) error {
	if controllerutil.AddFinalizer(widget, finalizer) {
		return r.Update(ctx, widget) // which brings another call
	}
	if err := r.editCatalogue(ctx, func(entries map[string]string) { entries[entryOf(widget)] = widget.Spec.Image }); err != nil {
		return err
	}
	deployment, err := r.deploy(ctx, widget)
	if err != nil {
		return err
	}
	widget.Status = WidgetStatus{ObservedGeneration: widget.Generation, ReadyReplicas: deployment.Status.ReadyReplicas}
	return r.Status().Update(ctx, widget)
}

func (r reconciler) deploy(ctx context.Context, widget *Widget) (*appsv1.Deployment, error) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: widget.Namespace, Name: widget.Name}}
	_, err := ctrl.CreateOrUpdate(ctx, r, d, func() error {
		if d.Spec.Selector == nil {
			d.Spec.Template.Labels = map[string]string{"example.com/widget": widget.Name}
			d.Spec.Selector = &metav1.LabelSelector{MatchLabels: d.Spec.Template.Labels}
			d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "widget"}}
		}
		d.Spec.Replicas, d.Spec.Template.Spec.Containers[0].Image = new(widget.Spec.Replicas), widget.Spec.Image
		return ctrl.SetControllerReference(widget, d, r.Scheme())
	})
	return d, err
}

func (r reconciler) finalize(ctx context.Context, widget *Widget) error {
	if err := r.editCatalogue(ctx, func(entries map[string]string) { delete(entries, entryOf(widget)) }); err != nil {
		return err
	}
	controllerutil.RemoveFinalizer(widget, finalizer)
	return client.IgnoreNotFound(r.Update(ctx, widget))
}

func entryOf(widget *Widget) string { return widget.Namespace + "." + widget.Name }

// editCatalogue always writes, so that a stale cache shows as a conflict.
func (r reconciler) editCatalogue(ctx context.Context, edit func(entries map[string]string)) error {
	entries := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: catalogue.Namespace, Name: catalogue.Name}}
	if err := r.Get(ctx, catalogue, entries); client.IgnoreNotFound(err) != nil {
		return err
	}
	if entries.Data == nil {
		entries.Data = map[string]string{}
	}
	if edit(entries.Data); entries.ResourceVersion == "" {
		return r.Create(ctx, entries)
	}
	return r.Update(ctx, entries)
}
