// Package weights reads the tensors of safetensors and PyTorch files. It runs no code from a file,
// and allocates nothing that a file merely claims.
package weights

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nlpodyssey/safetensors"
)

// Set is a network's tensors by name, in PyTorch's layout.
type Set map[string]Tensor

// Read tells the format from the content. The tensors point into data.
func Read(data []byte) (Set, error) {
	const tarMagicAt = 257
	var read func([]byte) ([]Tensor, error)
	switch {
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		read = readTorchZip
	case bytes.Contains(data[:min(len(data), 32)], []byte(legacyMagic)):
		read = readTorchLegacy
	case len(data) > 8 && data[8] == '{':
		read = readSafetensors
	case bytes.HasPrefix(data[min(len(data), tarMagicAt):], []byte("ustar")):
		return nil, errors.New("a tar archive: unpack it or, if an early PyTorch wrote it, load it there and save it again")
	default:
		return nil, errors.New("cut off, or not a safetensors, PyTorch or .onnx file: download it again")
	}
	tensors, err := read(data)
	if err != nil {
		return nil, err
	}
	return newSet(tensors, len(data))
}

// newSet names the tensors as the bare network would, without the wrappers that training put around it.
func newSet(tensors []Tensor, fileBytes int) (Set, error) {
	tensors = slices.DeleteFunc(tensors, func(t Tensor) bool { return strings.HasSuffix(t.Name, ".num_batches_tracked") })
	if len(tensors) == 0 {
		return nil, errors.New("it holds no tensors")
	}
	slices.SortFunc(tensors, func(a, b Tensor) int { return cmp.Compare(a.Name, b.Name) })
	paths, elements := make([][]string, len(tensors)), 0
	for i, t := range tensors {
		paths[i] = slices.DeleteFunc(strings.Split(t.Name, "."), func(part string) bool { return part == "module" || part == "_orig_mod" })
		if elements += t.Len(); elements > fileBytes {
			return nil, fmt.Errorf("tensor %s claims more values than the file holds: the file is damaged", t.Name)
		}
	}
	shared := 0
	for !slices.ContainsFunc(paths, func(path []string) bool { return len(path) <= shared+2 || path[shared] != paths[0][shared] }) {
		shared++
	}
	set := Set{}
	for i, t := range tensors {
		name := strings.Join(paths[i][shared:], ".")
		if other, taken := set[name]; taken {
			return nil, fmt.Errorf("tensors %s and %s claim one place in the network", other.Name, t.Name)
		}
		set[name] = t
	}
	return set, nil
}

func readSafetensors(data []byte) (tensors []Tensor, err error) {
	file, err := safetensors.Deserialize(data)
	if err != nil {
		return nil, fmt.Errorf("the safetensors file is cut off or damaged (%w): download it again", err)
	}
	types := map[safetensors.DType]Type{safetensors.F16: Float16, safetensors.BF16: BFloat16, safetensors.F32: Float32, safetensors.F64: Float64}
	for _, stored := range file.Tensors() {
		view := stored.TensorView
		var shape []int
		for _, side := range view.Shape() {
			shape = append(shape, int(side))
		}
		t, err := New(stored.Name, cmp.Or(types[view.DType()], Type(view.DType().String())), shape, view.Data())
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, t)
	}
	return tensors, nil
}
