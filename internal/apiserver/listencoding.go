package apiserver

import (
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	// A long list is encoded in pieces of about this size, on several cores, and so is never whole in memory.
	pieceBytes     = 128 << 10
	maxPieceItems  = 128
	maxPiecesAhead = 4
)

var encodingSpace = sync.Pool{New: func() any { return new([]byte) }}

func writeJSONList(w io.Writer, list *registry.List, kind schema.GroupVersionKind, custom bool) error {
	typeMeta := metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}
	var listMeta any = list.Meta
	if custom && list.Meta.Continue == "" {
		listMeta = map[string]string{"continue": "", "resourceVersion": list.Meta.ResourceVersion}
	}
	head, err := json.Marshal(struct {
		metav1.TypeMeta
		Metadata any `json:"metadata"`
	}{typeMeta, listMeta})
	if err != nil {
		return err
	}
	if _, err := w.Write(append(head[:len(head)-1], `,"items":[`...)); err != nil {
		return err
	}
	if err := writeItems(w, list.Items); err != nil {
		return err
	}
	_, err = io.WriteString(w, "]}\n")
	return err
}

// piece is some items, each after a comma.
type piece struct {
	data  *[]byte
	items int
	err   error
}

func encodePiece(items []object.Object, result chan<- piece) {
	p := piece{data: encodingSpace.Get().(*[]byte), items: len(items)}
	defer func() {
		if cause := recover(); cause != nil {
			p.err = fmt.Errorf("encoding a list panicked: %v", cause)
		}
		result <- p
	}()
	*p.data, p.err = codec.AppendJSONItems((*p.data)[:0], len(items), func(i int) any { return release.JSONForm(items[i]) })
}

// writeItems begins with one item, and sizes the later pieces by those that it has seen.
func writeItems(w io.Writer, items []object.Object) error {
	var underWay []chan piece
	for size, ahead, skip := 1, 1, len(","); len(items)+len(underWay) > 0; skip = 0 {
		for len(underWay) < ahead && len(items) > 0 {
			result, count := make(chan piece, 1), min(size, len(items))
			if len(underWay) == 0 && (count == 1 || count == len(items)) {
				encodePiece(items[:count], result)
			} else {
				go encodePiece(items[:count], result)
			}
			underWay, items = append(underWay, result), items[count:]
		}
		p := <-underWay[0]
		if underWay = underWay[1:]; p.err != nil {
			return p.err
		}
		if _, err := w.Write((*p.data)[skip:]); err != nil {
			return err
		}
		size, ahead = min(1+pieceBytes*p.items/len(*p.data), maxPieceItems), min(2*runtime.GOMAXPROCS(0), maxPiecesAhead)
		encodingSpace.Put(p.data)
	}
	return nil
}

// encodeProtobufList needs no Go type for the list: every one has its metadata in field 1 and its items in field 2.
func encodeProtobufList(list *registry.List, kind schema.GroupVersionKind) ([]byte, error) {
	var raw []byte
	add := func(number protowire.Number, message codec.Message) error {
		encoded, err := message.Marshal()
		raw = protowire.AppendBytes(protowire.AppendTag(raw, number, protowire.BytesType), encoded)
		return err
	}
	if err := add(1, &list.Meta); err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		if err := add(2, item.(codec.Message)); err != nil {
			return nil, err
		}
	}
	return codec.Envelope(raw, kind)
}
