package network

import (
	"fmt"

	"edged/models"
)

// unit names a convolution and its batch norm.
type unit struct{ conv, norm string }

// resNetNames is how a library names a ResNet's layers. All numbers count from zero.
type resNetNames struct {
	stem        unit
	block       func(stage, index int) string
	unit        func(block string, index int) unit
	projections []unit // after the block's name
	heads       []string
}

// torchNames are those of torchvision, timm and the common CIFAR repositories.
var torchNames = resNetNames{
	stem:  unit{"conv1", "bn1"},
	block: func(stage, index int) string { return fmt.Sprintf("layer%d.%d", stage+1, index) },
	unit: func(block string, index int) unit {
		return unit{fmt.Sprint(block, ".conv", index+1), fmt.Sprint(block, ".bn", index+1)}
	},
	projections: []unit{{".downsample.0", ".downsample.1"}, {".shortcut.0", ".shortcut.1"}},
	heads:       []string{"fc", "linear"},
}

var transformersNames = resNetNames{
	stem:        transformersUnit("resnet.embedder.embedder"),
	block:       func(stage, index int) string { return fmt.Sprintf("resnet.encoder.stages.%d.layers.%d", stage, index) },
	unit:        func(block string, index int) unit { return transformersUnit(fmt.Sprint(block, ".layer.", index)) },
	projections: []unit{transformersUnit(".shortcut")},
	heads:       []string{"classifier.1"},
}

func transformersUnit(name string) unit { return unit{name + ".convolution", name + ".normalization"} }

// smallStem reports whether the ResNet is one for 32x32 pictures.
func (n *named) smallStem(names resNetNames) bool {
	height, _ := n.window(names.stem.conv)
	return height == 3
}

// resNet builds a ResNet of any depth and width, from basic or bottleneck blocks.
type resNet struct {
	*named
	names resNetNames
}

func (r resNet) build(x *models.Tensor) *models.Tensor {
	if r.smallStem(r.names) {
		r.log.Info("assuming CIFAR's stem: a 3x3 convolution of stride 1, and no max-pool")
		x = r.ReLU(r.unit(x, r.names.stem, 1))
	} else {
		x = r.MaxPool(r.ReLU(r.unit(x, r.names.stem, 2)), "maxpool", 3, centred(3, 3, 2))
	}
	var strides Strides
	if r.hints.Strides != nil {
		strides = *r.hints.Strides
	} else if r.has(r.names.unit(r.names.block(0, 0), 2).conv) {
		r.log.Info("assuming that a bottleneck strides in its 3x3 convolution, as in torchvision")
	}
	for stage := 0; r.hasBlock(stage, 0); stage++ {
		for index := 0; r.hasBlock(stage, index); index++ {
			stride := 1
			if index == 0 && (stage > 0 || strides.InFirstStage) {
				stride = 2
			}
			x = r.block(x, r.names.block(stage, index), stride, strides)
		}
	}
	return r.head(r.GlobalPool(x, "global_pool"), r.names.heads...)
}

func (r resNet) hasBlock(stage, index int) bool {
	return r.has(r.names.unit(r.names.block(stage, index), 0).conv)
}

func (r resNet) unit(x *models.Tensor, u unit, stride int) *models.Tensor {
	return r.norm(r.centredConv(x, u.conv, stride), u.norm)
}

func (r resNet) block(x *models.Tensor, name string, stride int, strides Strides) *models.Tensor {
	units, strided := 2, 0
	if r.has(r.names.unit(name, 2).conv) {
		if units = 3; !strides.InFirstOfBottleneck {
			strided = 1
		}
	}
	y := x
	for i := range units {
		if i > 0 {
			y = r.ReLU(y)
		}
		step := 1
		if i == strided {
			step = stride
		}
		y = r.unit(y, r.names.unit(name, i), step)
	}
	if r.hints.Shortcuts == None {
		return r.ReLU(y)
	}
	return r.ReLU(r.Add(r.shortcut(x, name, stride, y.Channels()), y, name))
}

func (r resNet) shortcut(x *models.Tensor, block string, stride, channels int) *models.Tensor {
	for _, u := range r.names.projections {
		if r.has(block + u.conv) {
			return r.unit(x, unit{block + u.conv, block + u.norm}, stride)
		}
	}
	added := channels - x.Channels()
	if stride == 1 && added == 0 {
		return x
	}
	r.check(r.hints.Shortcuts == ZeroPadded, "tensor %s.weight is missing: give --shortcuts padded if the shortcuts are padded "+
		"with zeros, as in the CIFAR ResNets, or --shortcuts none for a plain network", block+r.names.projections[0].conv)
	return r.Subsample(x, block+".shortcut", stride, added/2, added-added/2)
}
