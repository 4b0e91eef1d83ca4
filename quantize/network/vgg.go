package network

import (
	"fmt"

	"edged/models"
)

// vgg builds a VGG of any depth, with or without batch norm. Its layers are numbered in the order that they run,
// so a gap after a ReLU's number is a max-pool.
func (n *named) vgg(x *models.Tensor) *models.Tensor {
	layer := func(index int) string { return fmt.Sprint("features.", index) }
	for i := 0; n.has(layer(i)); {
		x = n.centredConv(x, layer(i), 1)
		if i++; n.has(layer(i)) {
			x = n.norm(x, layer(i))
			i++
		}
		x = n.ReLU(x)
		if i++; !n.has(layer(i)) {
			x = n.MaxPool(x, layer(i), 2, Slide{Stride: 2})
			i++
		}
	}
	if n.has("pre_logits.fc1") { // timm
		return n.head(n.ReLU(n.dense(n.ReLU(n.dense(x, "pre_logits.fc1")), "pre_logits.fc2")), "head.fc")
	}
	return n.head(n.ReLU(n.dense(n.ReLU(n.dense(x, "classifier.0")), "classifier.3")), "classifier.6")
}
