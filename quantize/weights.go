package quantize

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nlpodyssey/safetensors"

	"edged/models"
)

// weights are a checkpoint's float tensors by name, in PyTorch's layout.
type weights map[string]*models.Tensor

func readSafetensors(data []byte) (weights, error) {
	file, err := safetensors.Deserialize(data)
	if err != nil {
		return nil, fmt.Errorf("cut off, or not a safetensors file (%w): download it again", err)
	}
	result := weights{}
	for _, stored := range file.Tensors() {
		name, view := stored.Name, stored.TensorView
		if strings.HasSuffix(name, ".num_batches_tracked") {
			continue // A counter from training, not a weight.
		}
		if view.DType() != safetensors.F32 {
			return nil, fmt.Errorf("tensor %s is %s: save the weights as float32", name, view.DType())
		}
		var shape []int
		for _, side := range view.Shape() {
			shape = append(shape, int(side))
		}
		values := make([]float32, view.DataLen()/4) // A copy, since the file does not align its tensors.
		copy(models.Bytes(values), view.Data())
		if len(values) == 0 || slices.ContainsFunc(values, notFinite) {
			return nil, fmt.Errorf("tensor %s is empty or holds NaN or infinity: use an earlier checkpoint", name)
		}
		result[name] = models.Constant(name, shape, values)
	}
	return result, nil
}

func notFinite(value float32) bool { return !(math.Abs(float64(value)) <= math.MaxFloat32) }

func floats(t *models.Tensor) []float32 { return models.View[float32](t.Data) }
