package onnx

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"edged/quantize/weights"
)

// The element types of onnx.proto.
const typeInt32, typeInt64 = 6, 7

var floatTypes = map[int]weights.Type{1: weights.Float32, 10: weights.Float16, 11: weights.Float64, 16: weights.BFloat16}

// constant reads a stored tensor: weights, or a few whole numbers.
func (r *reader) constant(name string, stored message) (value, error) {
	shape, of, data := stored.ints(tensorDims), stored.int(tensorType), stored.child(tensorRaw).data
	if stored.child(tensorExternal).data != nil {
		var err error
		if data, err = r.external(stored); err != nil {
			return nil, fmt.Errorf("tensor %s: %w", name, err)
		}
	}
	if of == typeInt32 || of == typeInt64 {
		return readIntegers(stored, shape, of, data), nil
	}
	if data == nil {
		for packed := range stored.all(tensorFloats) {
			data = append(data, packed.data...)
		}
		for _, half := range stored.ints(tensorInt32s) {
			data = binary.LittleEndian.AppendUint16(data, uint16(half))
		}
	}
	return weights.New(name, cmp.Or(floatTypes[of], weights.Type(fmt.Sprint("number ", of))), shape, data)
}

func readIntegers(stored message, shape []int, of int, data []byte) integers {
	result := integers{values: slices.Concat(stored.ints(tensorInt32s), stored.ints(tensorInt64s))}
	for ; of == typeInt64 && len(data) >= 8; data = data[8:] {
		result.values = append(result.values, int(binary.LittleEndian.Uint64(data)))
	}
	for ; of == typeInt32 && len(data) >= 4; data = data[4:] {
		result.values = append(result.values, int(int32(binary.LittleEndian.Uint32(data))))
	}
	if len(shape) == 2 && shape[1] > 0 && len(result.values)%shape[1] == 0 {
		result.columns = shape[1]
	}
	return result
}

// external returns a tensor's bytes from the file beside the model in which PyTorch's exporter puts them.
func (r *reader) external(stored message) ([]byte, error) {
	entries := map[string]string{}
	for entry := range stored.all(tensorExternal) {
		entries[entry.text(entryKey)] = entry.text(entryValue)
	}
	location := entries["location"]
	if !filepath.IsLocal(location) {
		return nil, fmt.Errorf("its data is said to lie in %q, outside the model's folder", location)
	}
	data, err := r.beside(location)
	if err != nil {
		return nil, fmt.Errorf("%w: keep %s beside the .onnx file", err, location)
	}
	offset, badOffset := strconv.Atoi(cmp.Or(entries["offset"], "0"))
	length, badLength := strconv.Atoi(cmp.Or(entries["length"], strconv.Itoa(len(data)-offset)))
	if badOffset != nil || badLength != nil || offset < 0 || length < 0 || length > len(data)-offset {
		return nil, fmt.Errorf("%s is cut off, or belongs to another export: copy it again", location)
	}
	return data[offset:][:length], nil
}
