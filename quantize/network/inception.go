package network

import (
	"fmt"

	"edged/models"
)

// inceptionResNet builds Inception-ResNet-v2 (Szegedy et al. 2016) from timm's names.
func (n *named) inceptionResNet(x *models.Tensor) *models.Tensor {
	n.epsilon = 1e-3
	unpadded, halving := Slide{Stride: 1}, Slide{Stride: 2}
	x = n.basic(n.basic(x, "conv2d_1a", halving), "conv2d_2a", unpadded)
	x = n.MaxPool(n.basic(x, "conv2d_2b", centred(3, 3, 1)), "maxpool_3a", 3, halving)
	x = n.MaxPool(n.basic(n.basic(x, "conv2d_3b", unpadded), "conv2d_4a", unpadded), "maxpool_5a", 3, halving)
	pooled := n.basic(n.AveragePool(x, "mixed_5b.branch3.0", 3, centred(3, 3, 1)), "mixed_5b.branch3.1", unpadded)
	x = n.Concat("mixed_5b", append(n.branches(x, "mixed_5b", false), pooled)...)
	x = n.reduce(n.repeat(x, "repeat", 0.17), "mixed_6a")
	x = n.reduce(n.repeat(x, "repeat_1", 0.10), "mixed_7a")
	x = n.residual(n.repeat(x, "repeat_2", 0.20), "block8", 1)
	return n.head(n.GlobalPool(n.basic(x, "conv2d_7b", unpadded), "global_pool"), "classif", "last_linear")
}

func (n *named) basic(x *models.Tensor, name string, slide Slide) *models.Tensor {
	return n.ReLU(n.norm(n.conv(x, name+".conv", slide), name+".bn"))
}

// branches builds those of a block's branches that are chains of convolutions. With halve, each ends in a stride of 2.
func (n *named) branches(x *models.Tensor, block string, halve bool) (ends []*models.Tensor) {
	for {
		name := fmt.Sprint(block, ".branch", len(ends))
		var chain []string
		if n.has(name + ".conv") {
			chain = []string{name}
		}
		for i := 0; n.has(fmt.Sprint(name, ".", i, ".conv")); i++ {
			chain = append(chain, fmt.Sprint(name, ".", i))
		}
		if chain == nil {
			return ends
		}
		y := x
		for i, link := range chain {
			height, width := n.window(link + ".conv")
			slide := centred(height, width, 1)
			if halve && i == len(chain)-1 {
				slide = Slide{Stride: 2}
			}
			y = n.basic(y, link, slide)
		}
		ends = append(ends, y)
	}
}

func (n *named) reduce(x *models.Tensor, block string) *models.Tensor {
	return n.Concat(block, append(n.branches(x, block, true), n.MaxPool(x, block+".pool", 3, Slide{Stride: 2}))...)
}

func (n *named) repeat(x *models.Tensor, name string, scale float32) *models.Tensor {
	for i := 0; n.has(fmt.Sprint(name, ".", i, ".conv2d")); i++ {
		x = n.ReLU(n.residual(x, fmt.Sprint(name, ".", i), scale))
	}
	return x
}

func (n *named) residual(x *models.Tensor, block string, scale float32) *models.Tensor {
	branches := n.branches(x, block, false)
	if !n.check(branches != nil, "tensor %s.branch0.conv.weight is missing", block) {
		return x
	}
	y := n.conv(n.Concat(block+".branches", branches...), block+".conv2d", Slide{Stride: 1})
	return n.Add(x, n.Affine(y, block+".scaled", []float32{scale}, []float32{0}), block)
}
