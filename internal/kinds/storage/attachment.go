package storage

import (
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/kinds/volumespec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const maxErrorMessage = 1024

var volumeAttachment = kinds.Define(kinds.Spec[*storagev1.VolumeAttachment]{
	Info: kinds.Info{
		GroupVersion: storagev1.SchemeGroupVersion, Name: "VolumeAttachment", Resource: "volumeattachments",
		RequireVersion: true, ReturnDeleted: true,
	},
	Default: func(_ *release.Release, a *storagev1.VolumeAttachment) {
		if spec := a.Spec.Source.InlineVolumeSpec; spec != nil {
			volumespec.Default(spec)
		}
	},
	Rules: kinds.Rules[*storagev1.VolumeAttachment]{
		ReadOnly: []string{"status"},
		Prepare: func(_ *kinds.Request, a, old *storagev1.VolumeAttachment) {
			if old == nil {
				a.Status = storagev1.VolumeAttachmentStatus{}
			}
		},
		Validate: validateAttachment,
	},
	Subresources: map[string]kinds.Rules[*storagev1.VolumeAttachment]{
		"status": {
			ReadOnly: []string{"spec", "metadata.labels", "metadata.annotations", "metadata.finalizers", "metadata.ownerReferences"},
			Validate: validateAttachmentStatus,
		},
	},
	Columns: attachmentColumns(),
})

func validateAttachment(r *kinds.Request, a, old *storagev1.VolumeAttachment) field.ErrorList {
	var p kinds.Problems
	spec, path := &a.Spec, field.NewPath("spec")
	p.Require(path.Child("attacher"), spec.Attacher)
	const exactlyOne = "must specify exactly one of inlineVolumeSpec and persistentVolumeName"
	source, volumeName := path.Child("source"), spec.Source.PersistentVolumeName
	switch inline := spec.Source.InlineVolumeSpec; {
	case inline == nil && volumeName == nil:
		p.Missing(source, exactlyOne)
	case inline != nil && volumeName != nil:
		p.Forbid(source, exactlyOne)
	case inline != nil:
		p.Add(volumespec.ValidateInline(r, inline, source.Child("inlineVolumeSpec"))...)
	case *volumeName == "":
		p.Missing(source.Child("persistentVolumeName"), "must specify non empty persistentVolumeName")
	}
	p.Add(kinds.DNSSubdomain(path.Child("nodeName"), spec.NodeName)...)
	if old != nil {
		p.Immutable(path, spec, &old.Spec)
		return p.Errors
	}
	p.Add(podspec.ValidateDriverName(path.Child("attacher"), spec.Attacher)...)
	if volumeName != nil {
		p.Add(kinds.DNSSubdomain(source.Child("persistentVolumeName"), *volumeName)...)
	}
	return p.Errors
}

func validateAttachmentStatus(_ *kinds.Request, a, _ *storagev1.VolumeAttachment) field.ErrorList {
	path := field.NewPath("status")
	errs := validateMapSize(a.Status.AttachmentMetadata, path.Child("attachmentMetadata"))
	check := func(name string, failure *storagev1.VolumeError) {
		if failure != nil && len(failure.Message) > maxErrorMessage {
			errs = append(errs, field.TooLong(path.Child(name, "message"), "", maxErrorMessage))
		}
	}
	check("attachError", a.Status.AttachError)
	check("detachError", a.Status.DetachError)
	return errs
}

func attachmentColumns() []kinds.Column[*storagev1.VolumeAttachment] {
	type attachment = *storagev1.VolumeAttachment
	doc := storagev1.VolumeAttachmentSpec{}.SwaggerDoc()
	return []kinds.Column[attachment]{
		kinds.NameColumn[attachment](),
		{Name: "Attacher", Format: "name", Description: doc["attacher"], Cell: func(a attachment, _ time.Time) any { return a.Spec.Attacher }},
		{
			Name: "PV", Description: storagev1.VolumeAttachmentSource{}.SwaggerDoc()["persistentVolumeName"],
			Cell: func(a attachment, _ time.Time) any { return ptr.Deref(a.Spec.Source.PersistentVolumeName, "") },
		},
		{Name: "Node", Description: doc["nodeName"], Cell: func(a attachment, _ time.Time) any { return a.Spec.NodeName }},
		{
			Name: "Attached", Type: "boolean", Description: storagev1.VolumeAttachmentStatus{}.SwaggerDoc()["attached"],
			Cell: func(a attachment, _ time.Time) any { return a.Status.Attached },
		},
		kinds.AgeColumn[attachment](),
	}
}
