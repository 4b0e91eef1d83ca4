package teach

import (
	"fmt"

	"edged/infer"
	"edged/infer/litert"
	"edged/models"
)

// stage is a place at which the base can be cut.
type stage int

const (
	// middle is the stage before the last. It answers to shape and texture, which suits a fixed camera.
	middle stage = iota
	// last answers to kinds of object.
	last
	stageCount
)

// stageEnds returns the last sum of each run of residual blocks that have one width.
func stageEnds(g *models.Graph) (ends []*models.Tensor) {
	for _, op := range g.Ops {
		if op.Kind != models.Add || len(op.Output.Shape) != 4 {
			continue
		}
		if n := len(ends); n > 0 && ends[n-1].Channels() == op.Output.Channels() {
			ends = ends[:n-1]
		}
		ends = append(ends, op.Output)
	}
	return ends
}

// resNetStages is the depth of every ResNet.
const resNetStages = 4

func (s stage) depth() int { return resNetStages - int(last-s) }

func checkBase(base *models.Graph) error {
	const fix = "name an int8 ResNet from `edged quantize`"
	switch {
	case base.Card.HasUnknown:
		return fmt.Errorf("the base has itself been taught: %s", fix)
	case base.Input.Type != models.Int8 || len(stageEnds(base)) != resNetStages:
		return fmt.Errorf("the base, %s, cannot be taught: %s", base.Card.Origin, fix)
	}
	return nil
}

// newTrunk returns the base at another size, with each stage's features as its outputs: the channels' means, scaled to a length of one.
func newTrunk(base *models.Graph, size int) (*models.Graph, error) {
	b := builder{base.Clone()}
	b.Outputs = stageEnds(b.Graph)[resNetStages-stageCount:]
	b.Prune()
	if err := b.Resize(size, size); err != nil {
		return nil, fmt.Errorf("the base cannot be taught: %w", err)
	}
	for s, end := range b.Outputs {
		b.Outputs[s] = b.normalize(end.Name+".features", b.pool(end.Name+".pool", end))
	}
	return b.Graph, nil
}

// start runs a file that exists only in memory on one thread.
func (j Job) start(data []byte) (*infer.Runner, error) {
	model, err := infer.Parse("being taught", data)
	if err != nil {
		return nil, err
	}
	return model.Start(j.Library, litert.Options{Threads: 1})
}
