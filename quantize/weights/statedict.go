package weights

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

var storageTypes = map[string]struct {
	of    Type
	bytes int
}{
	"torch.HalfStorage": {Float16, 2}, "torch.BFloat16Storage": {BFloat16, 2}, "torch.FloatStorage": {Float32, 4},
	"torch.DoubleStorage": {Float64, 8}, "torch.LongStorage": {"int64", 8}, "torch.IntStorage": {"int32", 4},
	"torch.ShortStorage": {"int16", 2}, "torch.CharStorage": {"int8", 1}, "torch.ByteStorage": {"uint8", 1}, "torch.BoolStorage": {"bool", 1},
}

// stateKeys are where training scripts put the network's own weights, beside the optimizer's and averaged ones.
var stateKeys = []string{"state_dict", "model", "model_state_dict", "model_state", "net"}

// readStateDict returns the tensors of a state dict, or of the one inside a training checkpoint.
func readStateDict(root any, storages func(key string) []byte) (tensors []Tensor, err error) {
	state, err := findStateDict(root)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(state)) {
		t, err := rebuild(name, state[name], storages)
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, t)
	}
	return tensors, nil
}

func findStateDict(root any) (map[string]any, error) {
	top := entries(root)
	for _, key := range stateKeys {
		if state := entries(top[key]); holdsTensors(state) {
			return state, nil
		}
	}
	var candidates []string
	for _, key := range slices.Sorted(maps.Keys(top)) {
		if holdsTensors(entries(top[key])) {
			candidates = append(candidates, key)
		}
	}
	switch {
	case len(candidates) == 1:
		return entries(top[candidates[0]]), nil
	case len(candidates) > 1:
		return nil, fmt.Errorf("it holds several networks (%s): save the one that you want by itself", strings.Join(candidates, ", "))
	case holdsTensors(top):
		return top, nil
	}
	return nil, errors.New("it holds no state dict, and edged runs no pickled code: save model.state_dict() in place of the model, or export it to ONNX")
}

func holdsTensors(dict map[string]any) bool {
	for _, value := range dict {
		if tensorArguments(value) != nil {
			return true
		}
	}
	return false
}

// tensorArguments returns a tensor's storage, offset, shape and strides, or nil if value is no plain tensor.
func tensorArguments(value any) []any {
	call, _ := value.(*object)
	if call != nil && strings.HasPrefix(call.class, "torch._utils._rebuild_parameter") && len(call.arguments) > 0 {
		call, _ = call.arguments[0].(*object)
	}
	if call == nil || len(call.arguments) < 4 || call.class != "torch._utils._rebuild_tensor_v2" && call.class != "torch._utils._rebuild_tensor" {
		return nil
	}
	return call.arguments[:4]
}

func rebuild(name string, value any, storages func(key string) []byte) (Tensor, error) {
	arguments := tensorArguments(value)
	if arguments == nil {
		return Tensor{}, fmt.Errorf("%s is not a plain tensor: save the state dict of the model before it is quantized or pruned", name)
	}
	from, _ := arguments[0].(storage)
	element, offset := storageTypes[from.class], sizes(arguments[1:2])
	t := Tensor{Name: name, Shape: sizes(items(arguments[2])), of: element.of, strides: sizes(items(arguments[3]))}
	misfit := damaged(fmt.Errorf("tensor %s does not fit its storage", name))
	length, err := count(t.Shape)
	if err != nil || element.bytes == 0 || len(t.Shape) != len(t.strides) || slices.Min(slices.Concat(offset, t.strides)) < 0 {
		return Tensor{}, misfit
	}
	if length == 0 {
		return t, nil
	}
	last, data := offset[0], storages(from.key)
	for axis, side := range t.Shape {
		last += (side - 1) * t.strides[axis]
	}
	if max(last+1, length) > len(data)/element.bytes {
		return Tensor{}, misfit
	}
	t.data = data[offset[0]*element.bytes:]
	return t, nil
}

// sizes gives -1 for each value that is not a whole number up to maxElements.
func sizes(values []any) []int {
	result := make([]int, len(values))
	for i, value := range values {
		size, isInt := value.(int)
		if result[i] = size; !isInt || size > maxElements {
			result[i] = -1
		}
	}
	return result
}
