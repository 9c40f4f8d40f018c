package apiserver

import (
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

func (c *call) get() error {
	obj, err := c.Registry.Get(c.r.Context(), c.target, c.r.URL.Query().Get("resourceVersion"))
	if err != nil {
		return err
	}
	return c.sendObject(http.StatusOK, obj)
}

func (c *call) list() error {
	query, err := c.query()
	if err != nil {
		return err
	}
	list, err := c.Registry.List(c.r.Context(), c.target, query)
	if err != nil {
		return err
	}
	return c.sendList(list)
}

func (c *call) receive(w *registry.Write) (object.Object, error) {
	mediaType, err := contentType(c.r, mediaJSON, mediaTypesOf(w.BodyKind()))
	if err != nil {
		return nil, err
	}
	body, err := c.body()
	if err != nil {
		return nil, err
	}
	obj, err := c.Registry.Decode(c.r.Context(), w, mediaType, body)
	if err == nil {
		c.record().Received(obj, w.BodyKind().GroupVersionKind())
	}
	return obj, err
}

func (c *call) create() error {
	var options metav1.CreateOptions
	if err := c.parameters(&options); err != nil {
		return err
	}
	if err := invalidOptions("CreateOptions", metavalidation.ValidateCreateOptions(&options)); err != nil {
		return err
	}
	w := c.write(options.DryRun, options.FieldManager, options.FieldValidation)
	obj, err := c.receive(&w)
	if err != nil {
		return err
	}
	if !w.BodyKind().Transient {
		if obj, err = c.Registry.Create(c.r.Context(), w, obj); err != nil {
			return err
		}
		return c.sendObject(http.StatusCreated, obj)
	}
	answer, err := c.Registry.Post(c.r.Context(), w, obj)
	if err != nil {
		return err
	}
	if status, ok := answer.(*metav1.Status); ok {
		c.sendStatus(int(status.Code), status)
		return nil
	}
	return c.sendObject(http.StatusCreated, answer.(object.Object))
}

func (c *call) update() error {
	var options metav1.UpdateOptions
	if err := c.parameters(&options); err != nil {
		return err
	}
	if err := invalidOptions("UpdateOptions", metavalidation.ValidateUpdateOptions(&options)); err != nil {
		return err
	}
	w := c.write(options.DryRun, options.FieldManager, options.FieldValidation)
	obj, err := c.receive(&w)
	if err != nil {
		return err
	}
	return c.sendResult(c.Registry.Update(c.r.Context(), w, obj))
}

func (c *call) patch() error {
	patchType, err := contentType(c.r, "", c.target.PatchTypes())
	if err != nil {
		return err
	}
	var options metav1.PatchOptions
	if err := c.parameters(&options); err != nil {
		return err
	}
	if err := invalidOptions("PatchOptions", metavalidation.ValidatePatchOptions(&options, patchType)); err != nil {
		return err
	}
	body, err := c.body()
	if err != nil {
		return err
	}
	c.record().ReceivedPatch(body)
	w := c.write(options.DryRun, options.FieldManager, options.FieldValidation)
	return c.sendResult(c.Registry.Patch(c.r.Context(), w, patchType, body, ptr.Deref(options.Force, false)))
}

func (c *call) sendResult(result registry.Result, err error) error {
	if err != nil {
		return err
	}
	if result.Created {
		return c.sendObject(http.StatusCreated, result.Object)
	}
	return c.sendObject(http.StatusOK, result.Object)
}

func (c *call) delete() error {
	options, err := c.deleteOptions()
	if err != nil {
		return err
	}
	if ptr.Deref(options.IgnoreStoreReadErrorWithClusterBreakingPotential, false) && c.Release.Enabled("AllowUnsafeMalformedObjectDeletion") {
		attributes := attributesOf(c.r)
		attributes.Verb = "unsafe-delete-ignore-read-errors"
		if err := c.allow(c.r.Context(), attributes); err != nil {
			return err
		}
	}
	deletion, err := c.Registry.Delete(c.r.Context(), c.target, options)
	if err != nil {
		return err
	}
	kind := c.target.Kind
	if deletion.Object == nil || deletion.Gone && !kind.ReturnDeleted {
		details := &metav1.StatusDetails{Name: c.target.Name, Group: kind.GroupVersion.Group, Kind: kind.Resource}
		if deletion.Object != nil {
			details.UID = deletion.Object.GetUID()
		}
		c.sendStatus(http.StatusOK, &metav1.Status{Status: metav1.StatusSuccess, Details: details})
		return nil
	}
	if !deletion.Gone && !ptr.Deref(options.OrphanDependents, true) { //nolint:staticcheck // clients still send it
		return c.sendObject(http.StatusAccepted, deletion.Object)
	}
	return c.sendObject(http.StatusOK, deletion.Object)
}

func (c *call) deleteCollection() error {
	query, err := c.query()
	if err != nil {
		return err
	}
	options, err := c.deleteOptions()
	if err != nil {
		return err
	}
	list, err := c.Registry.DeleteCollection(c.r.Context(), c.target, query, options)
	if err != nil {
		return err
	}
	return c.sendList(list)
}
