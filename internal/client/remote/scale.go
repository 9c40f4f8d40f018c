package remote

import (
	"context"
	"encoding/json"
	"net/http"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

// GetScale asks for JSON, which built-in and custom resources both answer in.
func (c *connection) GetScale(ctx context.Context, r client.Resource, namespace, name string) (*autoscalingv1.Scale, error) {
	e, err := c.endpoint(r)
	if err != nil {
		return nil, err
	}
	result := at(e.request(http.MethodGet, namespace), name, "scale").SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return nil, result.Error()
	}
	scale := &autoscalingv1.Scale{}
	err = json.Unmarshal(body, scale)
	object.ClearKind(scale)
	return scale, err
}
