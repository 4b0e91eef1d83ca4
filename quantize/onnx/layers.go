package onnx

import (
	"slices"

	"edged/models"
	"edged/quantize/network"
	"edged/quantize/weights"
)

var operations = map[string]func(*node) value{
	"Conv": (*node).conv, "Gemm": (*node).gemm, "MatMul": (*node).gemm, "BatchNormalization": (*node).batchNorm, "Relu": (*node).relu,
	"Add": (*node).add, "Sub": (*node).subtract, "Mul": (*node).multiply, "Div": (*node).divide,
	"MaxPool": (*node).maxPool, "AveragePool": (*node).averagePool, "GlobalAveragePool": (*node).globalPool, "ReduceMean": (*node).mean,
	"Softmax": (*node).softmax, "LogSoftmax": (*node).softmax, "Sigmoid": (*node).sigmoid,
	"Identity": (*node).identity, "Dropout": (*node).identity, "Cast": (*node).cast,
	"Concat": (*node).concat, "Pad": (*node).pad, "Slice": (*node).slice,
	"Flatten": (*node).flatten, "Reshape": (*node).reshape, "Squeeze": (*node).squeeze, "Unsqueeze": (*node).unsqueeze,
	"Constant": (*node).literal, "ConstantOfShape": (*node).filled, "Shape": (*node).shape, "Gather": (*node).gather, "Transpose": (*node).transpose,
}

// slide reads how a window of this size moves over x.
func (n *node) slide(x *models.Tensor, height, width int) network.Slide {
	strides, pads, auto := n.ints("strides", 1, 1), n.ints("pads", 0, 0, 0, 0), n.text("auto_pad")
	n.require(slices.Equal(n.ints("dilations", 1, 1), []int{1, 1}), "edged does not support dilation")
	n.require(auto != "SAME_LOWER", "edged does not support auto_pad SAME_LOWER")
	if !n.require(len(pads) == 4 && len(strides) == 2 && strides[0] == strides[1] && strides[0] > 0, "edged does not support the strides %v with the pads %v", strides, pads) {
		return network.Slide{}
	}
	slide := network.Slide{Stride: strides[0], Margins: network.Margins(pads)}
	if auto == "SAME_UPPER" && len(x.Shape) == 4 {
		slide.Margins = network.Same(x, height, width, slide.Stride)
	}
	return slide
}

func (n *node) conv() value {
	x, filters := n.featureMap(0), n.weights(1)
	n.require(n.int("group", 1) == 1, "edged does not support grouped or depthwise convolutions")
	if !n.require(len(filters.Shape) == 4, "its filters have the shape %v", filters.Shape) {
		return nil
	}
	return activation{Tensor: n.Conv(x, n.name, filters, n.optionalWeights(2), n.slide(x, filters.Shape[2], filters.Shape[3]))}
}

func (n *node) gemm() value {
	x, matrix := n.activation(0), n.weights(1)
	n.require(n.int("transA", 0) == 0 && n.float("alpha", 1) == 1 && n.float("beta", 1) == 1, "edged does not support transA, alpha or beta")
	if !n.require(x.flat && len(matrix.Shape) == 2, "it does not multiply a flat activation by a matrix") {
		return nil
	}
	if n.int("transB", 0) == 0 {
		matrix = matrix.Permute(1, 0)
	}
	return activation{Tensor: n.Dense(x.Tensor, n.name, matrix, n.optionalWeights(2)), flat: true}
}

func (n *node) batchNorm() value {
	x := n.activation(0)
	norm := network.Norm{Gain: n.weights(1), Bias: n.weights(2), Mean: n.weights(3), Variance: n.weights(4), Epsilon: float64(n.float("epsilon", 1e-5))}
	if n.require(n.int("training_mode", 0) == 0, "it is in training mode: call eval() before the export") {
		x.Tensor = n.BatchNorm(x.Tensor, n.name, norm)
	}
	return x
}

func (n *node) relu() value {
	x := n.activation(0)
	x.Tensor = n.ReLU(x.Tensor)
	return x
}

func (n *node) add() value {
	n.constantLast()
	if _, constant := n.input(1).(weights.Tensor); constant {
		return n.affine(func(c float32) (float32, float32) { return 1, c })
	}
	x, y := n.activation(0), n.activation(1)
	n.require(x.flat == y.flat, "edged does not support broadcasting")
	x.Tensor = n.Add(x.Tensor, y.Tensor, n.name)
	return x
}

func (n *node) subtract() value { return n.affine(func(c float32) (float32, float32) { return 1, -c }) }

func (n *node) divide() value {
	return n.affine(func(c float32) (float32, float32) { return 1 / c, 0 })
}

func (n *node) multiply() value {
	n.constantLast()
	return n.affine(func(c float32) (float32, float32) { return c, 0 })
}

func (n *node) constantLast() {
	if _, constant := n.input(0).(weights.Tensor); constant {
		slices.Reverse(n.inputs)
	}
}

// affine applies a constant that is one number, or one for each channel.
func (n *node) affine(effect func(constant float32) (scale, shift float32)) value {
	x, constant := n.activation(0), n.weights(1)
	channelAxis := len(constant.Shape) - 3
	if x.flat {
		channelAxis = len(constant.Shape) - 1
	}
	if !n.require(constant.Len() == 1 || channelAxis >= 0 && constant.Shape[channelAxis] == constant.Len(), "its constant of the shape %v is not one for each channel", constant.Shape) {
		return nil
	}
	scale, err := constant.Floats()
	shift := make([]float32, len(scale))
	for i, c := range scale {
		scale[i], shift[i] = effect(c)
	}
	if n.require(err == nil, "%w", err) {
		x.Tensor = n.Affine(x.Tensor, n.name, scale, shift)
	}
	return x
}

// pool returns the window of a pool, and by how much ceil_mode widens its margins.
func (n *node) pool(x *models.Tensor) (window int, slide network.Slide, overhang network.Margins) {
	sides := n.ints("kernel_shape")
	if !n.require(len(x.Shape) == 4 && len(sides) == 2 && sides[0] == sides[1], "edged does not support the window %v over the shape %v", sides, x.Shape) {
		return 0, slide, overhang
	}
	window, slide = sides[0], n.slide(x, sides[0], sides[1])
	for axis := 0; n.err == nil && n.int("ceil_mode", 0) != 0 && axis < 2; axis++ {
		side := x.Shape[axis+1] + slide.Margins[axis]
		room := side + slide.Margins[axis+2] - window
		// The last window must begin before the map ends.
		if extra := (slide.Stride - room%slide.Stride) % slide.Stride; room+extra < side {
			overhang[axis+2] = extra
		}
	}
	return window, slide, overhang
}

func (n *node) maxPool() value {
	x := n.featureMap(0)
	window, slide, overhang := n.pool(x)
	return activation{Tensor: n.MaxPool(x, n.name, window, widened(slide, overhang))}
}

func (n *node) averagePool() value {
	x := n.featureMap(0)
	window, slide, overhang := n.pool(x)
	if n.int("count_include_pad", 0) != 0 {
		x, slide.Margins = n.Pad(x, n.name+".padded", slide.Margins), network.Margins{}
	}
	return activation{Tensor: n.AveragePool(x, n.name, window, widened(slide, overhang))}
}

func widened(slide network.Slide, by network.Margins) network.Slide {
	for i := range by {
		slide.Margins[i] += by[i]
	}
	return slide
}

func (n *node) globalPool() value { return activation{Tensor: n.GlobalPool(n.featureMap(0), n.name)} }

func (n *node) mean() value {
	axes := n.list("axes", 1)
	n.require(spatial(axes), "edged does not support a mean over the axes %v", axes)
	return activation{Tensor: n.GlobalPool(n.featureMap(0), n.name), flat: n.int("keepdims", 1) == 0}
}

// spatial reports whether the axes are those of height and width.
func spatial(axes []int) bool {
	return len(axes) == 2 && slices.Equal(slices.Sorted(slices.Values([]int{(axes[0] + 4) % 4, (axes[1] + 4) % 4})), []int{2, 3})
}

func (n *node) softmax() value {
	x, axis := n.activation(0), n.int("axis", -1)
	n.require(axis == 1 || axis == -1 && x.flat, "it is not taken over the classes")
	return scores{x.Tensor}
}

func (n *node) sigmoid() value {
	x := n.activation(0)
	n.require(x.Len() == 1, "edged supports a sigmoid only on a single logit")
	return scores{x.Tensor}
}

func (n *node) identity() value { return n.input(0) }

func (n *node) cast() value {
	to := n.int("to", 0)
	if _, whole := n.input(0).(integers); whole {
		n.require(to == typeInt32 || to == typeInt64, "edged does not support a cast from whole numbers")
	} else {
		n.require(floatTypes[to] != "", "edged does not support a cast to whole numbers")
	}
	return n.input(0)
}
