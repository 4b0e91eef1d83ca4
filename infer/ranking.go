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
	if labels := len(m.Card.Labels); labels == 0 || len(m.Outputs) != 1 || m.Outputs[0].Len() != m.Card.Logits() {
		return fmt.Errorf("%w %s: its outputs do not match its %d labels; make it again with `edged quantize`", ErrBadModel, m.Name, labels)
	}
	return nil
}

func (m *Model) label(index int) string {
	if index == len(m.Card.Labels) {
		return api.Unknown
	}
	return m.Card.Labels[index]
}

// rank turns the outputs of one run into labels. The confidence is always that of the best class, so it is under a half
// when the label is unknown: such a picture counts as doubt, and not as a sure answer.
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
			score := api.Score{Index: index, Label: m.label(index), Confidence: float32(weight)}
			top = slices.Insert(top, place, score)[:min(len(top)+1, topCount)]
		}
	}
	if math.IsNaN(total) {
		return api.Ranking{}, fmt.Errorf("model %s gives scores that are not numbers; make it again with `edged quantize`", m.Name)
	}
	for i := range top {
		top[i].Confidence /= float32(total)
	}
	best := slices.IndexFunc(top, func(score api.Score) bool { return score.Index < len(m.Card.Labels) })
	return api.Ranking{Label: top[0].Label, Confidence: top[best].Confidence, Top: top}, nil
}
