package localprovisioner

import (
	"context"
	"slices"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/pinnace-k8s/pinnace/internal/localvolume"
)

// yielded tells a class that stepped back from one whose user took the mark away.
const yielded = "storage.pinnace/yielded-default"

// yieldDefault takes the default mark off the built-in class for as long as another class has it.
func (p *provisioner) yieldDefault(ctx context.Context, builtIn *storagev1.StorageClass) error {
	classes, err := p.classes.Objects.List(ctx, "")
	if err != nil {
		return err
	}
	rival := localvolume.DefaultClass(slices.DeleteFunc(classes, func(class *storagev1.StorageClass) bool { return class.Name == builtIn.Name }))
	updated := builtIn.DeepCopy()
	switch marks := updated.Annotations; {
	case rival != nil && marks[localvolume.DefaultAnnotation] == "true":
		marks[localvolume.DefaultAnnotation], marks[yielded] = "false", "true"
	case rival == nil && marks[yielded] != "":
		marks[localvolume.DefaultAnnotation] = "true"
		delete(marks, yielded)
	default:
		return nil
	}
	_, err = p.classes.Objects.Update(ctx, updated)
	return err
}
