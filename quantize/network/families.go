package network

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"edged/models"
	"edged/quantize/weights"
)

// Shortcuts says what a ResNet has where its weights show no projection.
type Shortcuts string

// With ZeroPadded, a shortcut takes every second pixel and adds channels of zeros. With None, no block has one.
const (
	ZeroPadded Shortcuts = "padded"
	None       Shortcuts = "none"
)

// Hints are what weights do not tell. Where one is zero, the family's custom is assumed and logged.
type Hints struct {
	Height, Width int
	Shortcuts     Shortcuts
	// Strides is nil unless a config gives them.
	Strides *Strides
}

// Strides says where a ResNet halves its map.
type Strides struct{ InFirstStage, InFirstOfBottleneck bool }

// Custom is how a family's inputs are usually prepared.
type Custom struct {
	Side      int
	Mean, Std [3]float32
}

// ImageNet is the custom of most networks.
var ImageNet = Custom{Side: 224, Mean: [3]float32{0.485, 0.456, 0.406}, Std: [3]float32{0.229, 0.224, 0.225}}

// FromWeights builds the network that the tensors' names and shapes describe. Every tensor must find its place.
func FromWeights(set weights.Set, hints Hints, log *slog.Logger) (*models.Graph, Custom, error) {
	n := &named{left: maps.Clone(set), hints: hints, log: log, epsilon: 1e-5}
	build, custom, err := n.family()
	if err != nil {
		return nil, custom, err
	}
	if hints.Height == 0 {
		hints.Height, hints.Width = custom.Side, custom.Side
	}
	n.Builder = NewBuilder(hints.Height, hints.Width)
	logits := build(n.Input())
	if unused := slices.Sorted(maps.Keys(n.left)); len(unused) > 0 {
		n.check(false, "tensor %s has no place in the network: %s", n.left[unused[0]].Name, useONNX)
	}
	g, err := n.Finish(logits)
	return g, custom, err
}

const useONNX = "if it is no standard ResNet, VGG or Inception-ResNet-v2, export it to ONNX"

func (n *named) family() (build func(*models.Tensor) *models.Tensor, custom Custom, err error) {
	switch {
	case n.has(torchNames.stem.conv):
		if custom = ImageNet; n.smallStem(torchNames) {
			custom = Custom{Side: 32, Mean: [3]float32{0.4914, 0.4822, 0.4465}, Std: [3]float32{0.2023, 0.1994, 0.2010}}
		}
		return resNet{n, torchNames}.build, custom, nil
	case n.has(transformersNames.stem.conv):
		return resNet{n, transformersNames}.build, ImageNet, nil
	case n.hints.Shortcuts != "":
		return nil, custom, errors.New("--shortcuts is only for ResNets, and these weights have no conv1.weight")
	case n.has("features.0"):
		return n.vgg, ImageNet, nil
	case n.has("conv2d_1a.conv"):
		return n.inceptionResNet, Custom{Side: 299, Mean: [3]float32{0.5, 0.5, 0.5}, Std: [3]float32{0.5, 0.5, 0.5}}, nil
	}
	return nil, custom, fmt.Errorf("tensor conv1.weight is missing, and names such as %s are of no family that edged knows: %s",
		slices.Min(slices.Collect(maps.Keys(n.left))), useONNX)
}

// named adds layers by the names of their weights, which it uses up.
type named struct {
	*Builder
	left    weights.Set
	hints   Hints
	log     *slog.Logger
	epsilon float64
}

func (n *named) has(layer string) bool {
	_, found := n.left[layer+".weight"]
	return found
}

func (n *named) take(name string) weights.Tensor {
	t, found := n.left[name]
	delete(n.left, name)
	n.check(found, "tensor %s is missing: %s", name, useONNX)
	return t
}

func (n *named) bias(layer string) *weights.Tensor {
	if _, found := n.left[layer+".bias"]; !found {
		return nil
	}
	return new(n.take(layer + ".bias"))
}

// window returns the height and width of a convolution's filters, or zeros.
func (n *named) window(layer string) (height, width int) {
	if shape := n.left[layer+".weight"].Shape; len(shape) == 4 {
		return shape[2], shape[3]
	}
	return 0, 0
}

func (n *named) conv(x *models.Tensor, layer string, slide Slide) *models.Tensor {
	return n.Conv(x, layer, n.take(layer+".weight"), n.bias(layer), slide)
}

// centredConv pads by half of the filter.
func (n *named) centredConv(x *models.Tensor, layer string, stride int) *models.Tensor {
	height, width := n.window(layer)
	return n.conv(x, layer, centred(height, width, stride))
}

func (n *named) norm(x *models.Tensor, layer string) *models.Tensor {
	return n.BatchNorm(x, layer, Norm{
		Gain: n.take(layer + ".weight"), Bias: n.take(layer + ".bias"),
		Mean: n.take(layer + ".running_mean"), Variance: n.take(layer + ".running_var"), Epsilon: n.epsilon,
	})
}

func (n *named) dense(x *models.Tensor, layer string) *models.Tensor {
	return n.Dense(x, layer, n.take(layer+".weight"), n.bias(layer))
}

// head adds the last linear layer, under whichever of the usual names it has. It may be the one layer with
// weights in an nn.Sequential; what stands between several cannot be known.
func (n *named) head(x *models.Tensor, names ...string) *models.Tensor {
	const longestSequence = 10
	var found []string
	for _, name := range names {
		if n.has(name) {
			return n.dense(x, name)
		}
		for i := range longestSequence {
			if layer := fmt.Sprint(name, ".", i); n.has(layer) {
				found = append(found, layer)
			}
		}
	}
	if len(found) == 0 {
		return n.dense(x, names[0])
	}
	if n.check(len(found) == 1, "the head has the layers %v, and weights do not tell what lies between them: export the model to ONNX", found) {
		n.log.Info("assuming that the head's other layers only flatten or drop out", "head", found[0])
	}
	return n.dense(x, found[0])
}
