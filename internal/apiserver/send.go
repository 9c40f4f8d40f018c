package apiserver

import (
	"bytes"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

var statusKind = schema.GroupVersionKind{Version: "v1", Kind: "Status"}

// present encodes one object in the form that the client asked for.
func (c *call) present(obj object.Object, withHeaders bool) ([]byte, error) {
	switch as := c.format.as; as.Kind {
	case asTable:
		return c.format.encode(c.table([]object.Object{obj}, metav1.ListMeta{ResourceVersion: obj.GetResourceVersion()}, withHeaders), as)
	case asMetadata:
		return c.format.encode(metadataOf(obj, as.GroupVersion()), as)
	}
	return c.format.encode(obj, c.target.BodyKind().GroupVersionKind())
}

func (c *call) sendObject(code int, obj object.Object) error {
	c.auditObject(obj)
	data, err := c.present(obj, true)
	if err == nil {
		c.send(code, data)
	}
	return err
}

func (c *call) sendList(list *registry.List) error {
	kind, as := c.target.Kind, c.format.as
	listKind, custom := kind.GroupVersion.WithKind(kind.ListName), kind.Custom != nil
	if as.Kind == asMetadataList {
		listKind, custom = as, false
		for i, item := range list.Items {
			list.Items[i] = metadataOf(item, as.GroupVersion())
		}
	}
	c.auditList(list, listKind, custom)
	var data []byte
	var err error
	switch {
	case as.Kind == asTable:
		data, err = c.format.encode(c.table(list.Items, list.Meta, true), as)
	case c.format.mediaType == mediaProtobuf:
		data, err = encodeProtobufList(list, listKind)
	case c.format.mediaType == mediaJSON && !c.format.pretty:
		body := c.newBody(http.StatusOK)
		if err := writeJSONList(body, list, listKind, custom); err != nil {
			panic(http.ErrAbortHandler) // part may have been sent, and must not pass for the whole
		}
		body.finish()
		return nil
	default:
		var whole bytes.Buffer
		if err = writeJSONList(&whole, list, listKind, custom); err == nil {
			data, err = c.format.fromJSON(whole.Bytes())
		}
	}
	if err == nil {
		c.send(http.StatusOK, data)
	}
	return err
}

func (c *call) fail(err error) {
	status := respond.Status(err)
	if status.Code == http.StatusInternalServerError {
		c.Log.Warn("request failed", "method", c.r.Method, "path", c.r.URL.Path, "reason", status.Reason)
	}
	respond.RetryAfter(c.w, status)
	c.sendStatus(int(status.Code), status)
}

func (c *call) sendStatus(code int, status *metav1.Status) {
	c.record().AnsweredStatus(status)
	data, err := c.format.encode(status, statusKind)
	if err != nil {
		respond.Error(c.w, c.r, err)
		return
	}
	c.send(code, data)
}

func (c *call) send(code int, data []byte) {
	if len(data) > compressionThreshold {
		body := c.newBody(code)
		_, _ = body.Write(data) // the client has gone
		body.finish()
		return
	}
	c.w.Header().Set("Content-Type", c.format.mediaType)
	c.w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	c.w.WriteHeader(code)
	_, _ = c.w.Write(data) // the client has gone
}
