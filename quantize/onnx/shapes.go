package onnx

import (
	"slices"

	"edged/models"
	"edged/quantize/network"
	"edged/quantize/weights"
)

// maxIntegers is far more than a shape or a list of margins has.
const maxIntegers = 64

// integers are a list, or a matrix if it has columns. Exporters leave arithmetic on shapes and margins
// in the graph, and it is done while reading.
type integers struct {
	values  []int
	columns int
}

func (n *node) literal() value {
	if stored, found := n.attributes["value"]; found {
		constant, err := n.constant(n.name, stored.child(attributeTensor))
		n.require(err == nil, "%w", err)
		return constant
	}
	values := n.ints("value_ints")
	if _, found := n.attributes["value_int"]; found {
		values = []int{n.int("value_int", 0)}
	}
	n.require(values != nil, "edged does not support this kind of constant")
	return integers{values: values}
}

func (n *node) filled() value {
	shape := n.integers(0).values
	filler, _ := n.literal().(integers)
	if !n.require(len(shape) == 1 && shape[0] >= 0 && shape[0] <= maxIntegers && len(filler.values) == 1, "edged supports it only for a short list") {
		return nil
	}
	return integers{values: slices.Repeat(filler.values, shape[0])}
}

func (n *node) shape() value {
	x := n.activation(0)
	shape := []int{1, x.Len()}
	if !x.flat && len(x.Shape) == 4 {
		shape = []int{1, x.Channels(), x.Shape[1], x.Shape[2]}
	} else if !x.flat {
		shape = append(shape, 1, 1)
	}
	return integers{values: pick(shape, 1, n.int("start", 0), n.int("end", len(shape)), 1)}
}

// pick slices rows of a length, as Python does.
func pick(values []int, length, start, end, step int) (picked []int) {
	rows := len(values) / length
	within := func(index int) int {
		if index < 0 {
			index += rows
		}
		if step < 0 {
			return min(max(index, -1), rows-1)
		}
		return min(max(index, 0), rows)
	}
	for i, end := within(start), within(end); i >= 0 && (step > 0 && i < end || step < 0 && i > end); i += step {
		picked = append(picked, values[i*length:][:length]...)
	}
	return picked
}

func (n *node) gather() value {
	from, indices := n.integers(0), n.integers(1).values
	var result integers
	for _, index := range indices {
		if n.require(from.columns == 0 && index >= -len(from.values) && index < len(from.values), "its index %d is out of range", index) {
			result.values = append(result.values, from.values[(index+len(from.values))%len(from.values)])
		}
	}
	return result
}

func (n *node) transpose() value {
	n.require(slices.Equal(n.ints("perm", 1, 0), []int{1, 0}), "edged supports it only for a matrix")
	if matrix, ok := n.input(0).(weights.Tensor); ok && len(matrix.Shape) == 2 {
		return matrix.Permute(1, 0)
	}
	matrix := n.integers(0)
	if !n.require(matrix.columns > 0, "edged supports it only for a matrix") {
		return nil
	}
	result := integers{columns: len(matrix.values) / matrix.columns}
	for column := range min(matrix.columns, len(matrix.values)) {
		result.values = append(result.values, pick(matrix.values, 1, column, len(matrix.values), matrix.columns)...)
	}
	return result
}

func (n *node) unsqueeze() value { return n.integers(0) }

func (n *node) squeeze() value {
	if numbers, ok := n.input(0).(integers); ok {
		return numbers
	}
	x := n.activation(0)
	n.require(x.Len() == x.Channels(), "it squeezes a map of the shape %v", x.Shape)
	return activation{Tensor: x.Tensor, flat: true}
}

func (n *node) flatten() value {
	n.require(n.int("axis", 1) == 1, "edged supports it only from axis 1")
	return activation{Tensor: n.activation(0).Tensor, flat: true}
}

func (n *node) reshape() value {
	shape := n.list("shape", 1)
	if numbers, ok := n.input(0).(integers); ok {
		if numbers.columns = 0; len(shape) == 2 && n.require(shape[1] > 0 && len(numbers.values)%shape[1] == 0, "the shape %v does not fit", shape) {
			numbers.columns = shape[1]
		}
		return numbers
	}
	// The first side is the batch, of whatever size the export had.
	x := n.activation(0)
	n.require(len(shape) == 2 && (shape[1] == -1 || shape[1] == x.Len()), "it does not flatten its %d values, but gives them the shape %v", x.Len(), shape)
	return activation{Tensor: x.Tensor, flat: true}
}

func (n *node) concat() value {
	if _, ok := n.input(0).(activation); !ok {
		var joined integers
		for i := 0; i < len(n.inputs) && n.require(len(joined.values) <= maxIntegers, "edged supports it only for short lists"); i++ {
			joined.values = append(joined.values, n.integers(i).values...)
		}
		return joined
	}
	axis := n.int("axis", 1)
	n.require(axis == 1 || axis == -3, "edged supports it only along the channels")
	parts := make([]*models.Tensor, len(n.inputs))
	for i := range parts {
		parts[i] = n.featureMap(i)
	}
	return activation{Tensor: n.Concat(n.name, parts...)}
}

func (n *node) pad() value {
	x, pads, mode := n.featureMap(0), n.list("pads", 1), n.text("mode")
	zeros := (mode == "" || mode == "constant") && n.float("value", 0) == 0
	if filler := n.optionalWeights(2); filler != nil && n.err == nil {
		values, _ := filler.Floats()
		zeros = zeros && slices.Equal(values, []float32{0})
	}
	n.require(zeros, "edged pads only with zeros")
	if !n.require(len(pads) == 8 && pads[0] == 0 && pads[4] == 0 && n.input(3) == nil, "edged does not support the pads %v", pads) {
		return nil
	}
	if pads[1] != 0 || pads[5] != 0 {
		x = n.Subsample(x, n.name+".channels", 1, pads[1], pads[5])
	}
	return activation{Tensor: n.Pad(x, n.name, network.Margins{pads[2], pads[3], pads[6], pads[7]})}
}

func (n *node) slice() value {
	starts, ends := n.list("starts", 1), n.list("ends", 2)
	axes, steps := n.list("axes", 3, []int{0, 1, 2, 3}[:min(4, len(starts))]...), n.list("", 4, slices.Repeat([]int{1}, len(starts))...)
	if !n.require(len(starts) > 0 && len(ends) == len(starts) && len(axes) == len(starts) && len(steps) == len(starts), "its lists differ in length") {
		return nil
	}
	x, isActivation := n.input(0).(activation)
	if !isActivation {
		numbers := n.integers(0)
		n.require(slices.Equal(axes, []int{0}), "edged supports it only along the first axis")
		return integers{pick(numbers.values, max(1, numbers.columns), starts[0], ends[0], steps[0]), numbers.columns}
	}
	// Of a map, only x[:, :, ::step, ::step] is supported. Exporters write it as one slice or two.
	step := [4]int{1, 1, max(1, x.rowStep), 1}
	for i, axis := range axes {
		ok := !x.flat && len(x.Shape) == 4 && axis >= -4 && axis < 4 && starts[i] == 0 && steps[i] > 0
		if axis = (axis + 4) % 4; n.require(ok && ends[i] >= x.Shape[[]int{0, 3, 1, 2}[axis]], "edged does not support cropping") {
			step[axis] *= steps[i]
		}
	}
	n.require(step[0] == 1 && step[1] == 1 && (step[3] == 1 || step[3] == step[2]), "edged does not support the steps %v", step)
	if step[3] == 1 {
		return activation{Tensor: x.Tensor, rowStep: step[2]}
	}
	return activation{Tensor: n.Subsample(x.Tensor, n.name, step[3], 0, 0)}
}
