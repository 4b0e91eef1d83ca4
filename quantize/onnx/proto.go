package onnx

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of onnx.proto that edged reads.
const (
	modelGraph                                                           = 7
	graphNode, graphInitializer, graphInput, graphOutput                 = 1, 5, 11, 12
	nodeInput, nodeOutput, nodeName, nodeType, nodeAttribute, nodeDomain = 1, 2, 3, 4, 5, 7

	attributeName, attributeFloat, attributeInt, attributeText, attributeTensor, attributeInts = 1, 2, 3, 4, 5, 8

	tensorDims, tensorType, tensorFloats, tensorInt32s, tensorInt64s, tensorName, tensorRaw, tensorExternal = 1, 2, 4, 5, 7, 8, 9, 13

	entryKey, entryValue                                  = 1, 2
	infoName, infoType                                    = 1, 2
	typeTensor, tensorTypeShape, shapeDim, dimensionValue = 1, 2, 1, 1
)

var errDamaged = errors.New("cut off, or not an ONNX file: download or export it again")

// message is an encoded protocol buffer. Reading a malformed one sets *err, and gives what came before the fault.
type message struct {
	data []byte
	err  *error
}

// all yields the bytes of each occurrence of a field. Those of a number are as in a packed list.
func (m message) all(field protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		for data := m.data; len(data) > 0; {
			number, kind, tagLength := protowire.ConsumeTag(data)
			length := -1
			if tagLength > 0 && kind != protowire.StartGroupType {
				length = protowire.ConsumeFieldValue(number, kind, data[tagLength:])
			}
			if length < 0 {
				*m.err = errDamaged
				return
			}
			value := data[tagLength:][:length]
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if number == field && !yield(message{value, m.err}) {
				return
			}
			data = data[tagLength+length:]
		}
	}
}

// child returns the last occurrence of a field, or an empty message.
func (m message) child(field protowire.Number) message {
	last := message{err: m.err}
	for value := range m.all(field) {
		last = value
	}
	return last
}

func (m message) text(field protowire.Number) string { return string(m.child(field).data) }

func (m message) texts(field protowire.Number) (values []string) {
	for value := range m.all(field) {
		values = append(values, string(value.data))
	}
	return values
}

func (m message) ints(field protowire.Number) (values []int) {
	for packed := range m.all(field) {
		for data := packed.data; len(data) > 0; {
			value, length := protowire.ConsumeVarint(data)
			if length < 0 {
				*m.err = errDamaged
				return nil
			}
			values, data = append(values, int(value)), data[length:]
		}
	}
	return values
}

func (m message) int(field protowire.Number) int {
	if values := m.ints(field); len(values) > 0 {
		return values[0]
	}
	return 0
}

func (m message) float(field protowire.Number) float32 {
	if data := m.child(field).data; len(data) == 4 {
		return math.Float32frombits(binary.LittleEndian.Uint32(data))
	}
	return 0
}
