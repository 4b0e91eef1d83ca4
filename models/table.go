package models

import (
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
)

// table reads a FlatBuffers table by slot number. An absent field reads as zero or empty.
type table struct{ flatbuffers.Table }

func field(slot int) flatbuffers.VOffsetT {
	return flatbuffers.VOffsetT((flatbuffers.VtableMetadataFields + slot) * flatbuffers.SizeVOffsetT)
}

func (t table) int(slot int) int   { return int(t.GetInt32Slot(field(slot), 0)) }
func (t table) byte(slot int) byte { return t.GetByteSlot(field(slot), 0) }

func (t table) at(position offset) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
}

func (t table) child(slot int) (child table, present bool) {
	position := offset(t.Offset(field(slot)))
	if position == 0 {
		return table{}, false
	}
	return t.at(t.Pos + position), true
}

// vector returns the bytes of a vector whose elements have the given size.
func (t table) vector(slot, size int) []byte {
	position := offset(t.Offset(field(slot)))
	if position == 0 {
		return nil
	}
	return slices.Clip(t.Bytes[t.Vector(position):][:t.VectorLen(position)*size])
}

func (t table) ints(slot int) (values []int) {
	for value := range slices.Chunk(t.vector(slot, 4), 4) {
		values = append(values, int(flatbuffers.GetInt32(value)))
	}
	return values
}

func (t table) tables(slot int) (children []table) {
	size := len(t.vector(slot, flatbuffers.SizeUOffsetT))
	for i := 0; i < size; i += flatbuffers.SizeUOffsetT {
		children = append(children, t.at(t.Vector(offset(t.Offset(field(slot))))+offset(i)))
	}
	return children
}
