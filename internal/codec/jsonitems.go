package codec

import (
	"reflect"
	"unsafe"
)

// AppendJSONItems is AppendJSON for a number of values, each after a comma. A part whose memory they share, as pods of
// one template do, is mostly encoded once.
func AppendJSONItems(data []byte, count int, item func(i int) any) ([]byte, error) {
	e := &jsonEncoder{data: data}
	if count > 1 {
		e.seen = new(seenParts)
	}
	for i := 0; i < count && e.err == nil; i++ {
		e.data = append(e.data, ',')
		e.anything(item(i))
	}
	return e.data, e.err
}

// part is a pointer, a slice or a map. Holding its address keeps that from being used again.
type part struct {
	address unsafe.Pointer
	length  int
	goType  reflect.Type
}

// seenParts has where some parts stand in the output. Its length is a prime, since addresses are aligned.
type seenParts [127]struct {
	part
	from, to int
}

func (e *jsonEncoder) once(v reflect.Value, encode encodeFunc) {
	p := part{address: v.UnsafePointer(), goType: v.Type()}
	if v.Kind() == reflect.Slice {
		p.length = v.Len()
	}
	seen := &e.seen[uintptr(p.address)%uintptr(len(e.seen))]
	if seen.part == p {
		e.data = append(e.data, e.data[seen.from:seen.to]...)
		return
	}
	from := len(e.data)
	encode(e, v)
	seen.part, seen.from, seen.to = p, from, len(e.data)
}
