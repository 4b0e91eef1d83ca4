package quantize

import (
	"fmt"

	"edged/models"
)

// resNets are the timm architectures that readResNet builds. The weights alone cannot tell: other
// networks use the same names and shapes with other pooling.
var resNets = []string{"resnet18", "resnet34"}

// readResNet builds a ResNet of basic blocks from weights with timm's and torchvision's names.
func readResNet(w weights, height, width int) (*models.Graph, error) {
	b := newBuilder(w, height, width)
	x := b.relu(b.batchNorm(b.conv(b.graph.Input, "conv1", 7, 2), "bn1"))
	x = b.maxPool(x, "maxpool", 3, 2)
	for stage := 1; stage <= 4; stage++ {
		for index := 0; ; index++ {
			block := fmt.Sprintf("layer%d.%d", stage, index)
			if index > 0 && !b.has(block+".conv1") {
				break
			}
			stride := 1
			if stage > 1 && index == 0 {
				stride = 2
			}
			x = basicBlock(b, x, block, stride)
		}
	}
	return b.finish(b.dense(b.globalPool(x, "global_pool"), "fc"))
}

func basicBlock(b *builder, x *models.Tensor, block string, stride int) *models.Tensor {
	y := b.relu(b.batchNorm(b.conv(x, block+".conv1", 3, stride), block+".bn1"))
	y = b.batchNorm(b.conv(y, block+".conv2", 3, 1), block+".bn2")
	if stride > 1 {
		x = b.batchNorm(b.conv(x, block+".downsample.0", 1, stride), block+".downsample.1")
	}
	return b.relu(b.add(x, y, block))
}
