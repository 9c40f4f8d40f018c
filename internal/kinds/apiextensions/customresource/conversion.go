package customresource

import (
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

func (r *resource) toStored(obj kinds.Object) (kinds.Object, error) {
	objects := []kinds.Object{obj}
	if err := r.storage.convert(objects); err != nil {
		return nil, err
	}
	return r.storage.conform(objects[0].(custom), true) // mutating admission may have added anything
}

// fromStored gives each object the present defaults of the version that it was stored in, and then converts it.
func (v *version) fromStored(stored []kinds.Object) (served []kinds.Object, err error) {
	served = append(served, stored...)
	for i, obj := range stored {
		if storedIn := v.resource.versionOf(obj); storedIn != nil {
			if served[i], err = storedIn.conform(obj.(custom), true); err != nil {
				return nil, err
			}
		}
	}
	return served, v.convert(served)
}

// versionOf is nil for an object whose version is no longer defined.
func (r *resource) versionOf(obj kinds.Object) *version {
	groupVersion := obj.GetObjectKind().GroupVersionKind().GroupVersion()
	for _, v := range r.versions {
		if v.groupVersion == groupVersion {
			return v
		}
	}
	return nil
}

// convert replaces the objects that are in other versions, with one call of the webhook for all.
func (v *version) convert(objects []kinds.Object) error {
	var places []int
	var foreign []unstructured.Unstructured
	for i, obj := range objects {
		switch {
		case v.resource.versionOf(obj) != v:
			places, foreign = append(places, i), append(foreign, *obj.(custom))
		case obj.(custom).GetKind() != v.resource.Names.Kind: // the kind was renamed
			objects[i] = object.WithKind(obj, v.groupVersionKind())
		}
	}
	if len(foreign) == 0 {
		return nil
	}
	var err error
	if v.resource.Definition.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter {
		if foreign, err = v.callWebhook(foreign); err != nil {
			return err
		}
	}
	for i, place := range places {
		converted := &foreign[i]
		if convert := v.resource.Native.Convert; convert != nil {
			if converted, err = convert(converted, v.Name); err != nil {
				return err
			}
		}
		if objects[place], err = v.conform(object.WithKind(converted, v.groupVersionKind()), false); err != nil {
			return err
		}
	}
	return nil
}

func (v *version) callWebhook(objects []unstructured.Unstructured) ([]unstructured.Unstructured, error) {
	webhook, err := v.resource.Webhook()
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{Items: objects}
	// Errors name this type, which users expect to be that of the object in a read or a write of one.
	list.SetGroupVersionKind(objects[0].GroupVersionKind())
	converted, err := webhook.ConvertToVersion(list, v.groupVersion)
	if err != nil {
		return nil, err
	}
	if list, ok := converted.(*unstructured.UnstructuredList); ok && len(list.Items) == len(objects) {
		return list.Items, nil
	}
	return nil, fmt.Errorf("conversion webhook for %s did not return the %d objects that it was sent", v.groupVersionKind(), len(objects))
}
