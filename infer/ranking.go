package infer

import (
	"fmt"
	"math"
	"slices"

	"edged/internal/api"
)

const topCount = 5

// classes counts the scores. Someone else's model with one output gives that of the second of two classes.
func (m *Model) classes() int {
	if m.Outline.Own {
		return m.Outputs[0].Len()
	}
	return max(m.Outputs[0].Len(), 2)
}

// checkOutputs wants one output, with a score for each label.
func (m *Model) checkOutputs() error {
	if labels := len(m.Card.Labels); labels == 0 || len(m.Outputs) != 1 || m.classes() != m.Card.Logits() {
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

// Scores has a probability for each of a model's classes.
type Scores []float64

func (m *Model) scores(output []float32) (Scores, error) {
	scores := make(Scores, m.classes())
	for i, value := range output {
		scores[len(scores)-len(output)+i] = float64(value)
	}
	switch {
	case !m.Outline.Probabilities:
		softmax(scores)
	case len(output) == 1:
		scores[0] = 1 - scores[1]
	}
	if math.IsNaN(slices.Max(scores)) {
		return nil, fmt.Errorf("model %s gives scores that are not numbers; make it again with `edged quantize`", m.Name)
	}
	return scores, nil
}

func softmax(logits []float64) {
	highest, total := slices.Max(logits), 0.0
	for i := range logits {
		logits[i] = math.Exp(logits[i] - highest)
		total += logits[i]
	}
	for i := range logits {
		logits[i] /= total
	}
}

// Rank turns scores into labels. The confidence is always that of the best class, so it is under a half
// when the label is unknown: such a picture counts as doubt, and not as a sure answer.
func (m *Model) Rank(scores Scores) api.Ranking {
	top := make([]api.Score, 0, topCount+1)
	for index, score := range scores {
		place := len(top)
		for place > 0 && scores[top[place-1].Index] < score {
			place--
		}
		if place < topCount {
			top = slices.Insert(top, place, api.Score{Index: index, Label: m.label(index), Confidence: float32(score)})[:min(len(top)+1, topCount)]
		}
	}
	best := slices.IndexFunc(top, func(score api.Score) bool { return score.Index < len(m.Card.Labels) })
	return api.Ranking{Label: top[0].Label, Confidence: top[best].Confidence, Top: top}
}
