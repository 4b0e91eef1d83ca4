package infer

import (
	"fmt"
	"math"
	"slices"

	"edged/internal/api"
)

const topCount = 5

// checkOutputs wants one output, with a logit for each label.
func (m *Model) checkOutputs() error {
	if labels := len(m.Card.Labels); len(m.Outputs) != 1 || m.Outputs[0].Len() != labels {
		return fmt.Errorf("%w %s: its outputs do not match its %d labels; make it again with `edged quantize`", ErrBadModel, m.Name, labels)
	}
	return nil
}

// rank turns the outputs of one run into labels.
func (m *Model) rank(outputs [][]float32) (api.Ranking, error) {
	logits := outputs[0]
	highest, total := slices.Max(logits), 0.0
	top := make([]api.Score, 0, topCount+1)
	for index, logit := range logits {
		weight := math.Exp(float64(logit - highest))
		total += weight
		place := len(top)
		for place > 0 && logits[top[place-1].Index] < logit {
			place--
		}
		if place < topCount {
			score := api.Score{Index: index, Label: m.Card.Labels[index], Confidence: float32(weight)}
			top = slices.Insert(top, place, score)[:min(len(top)+1, topCount)]
		}
	}
	if math.IsNaN(total) {
		return api.Ranking{}, fmt.Errorf("model %s gives scores that are not numbers; make it again with `edged quantize`", m.Name)
	}
	for i := range top {
		top[i].Confidence /= float32(total)
	}
	return api.Ranking{Label: top[0].Label, Confidence: top[0].Confidence, Top: top}, nil
}
