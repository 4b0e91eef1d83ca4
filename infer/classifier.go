package infer

import (
	"fmt"
	"math"
	"slices"

	"edged/infer/litert"
	"edged/internal/api"
)

const topCount = 5

// Classifier turns pictures into ranked labels. Its methods must not be called concurrently.
type Classifier struct {
	*Runner
}

// NewClassifier starts a model whose one output is a logit for each of its labels.
func NewClassifier(library *litert.Library, model *Model, options litert.Options) (*Classifier, error) {
	if labels := len(model.Card.Labels); len(model.Outputs) != 1 || model.Outputs[0].Len() != labels {
		return nil, fmt.Errorf("%w %s: its outputs do not match its %d labels; make it again with `edged quantize`", ErrBadModel, model.Name, labels)
	}
	runner, err := model.Start(library, options)
	return &Classifier{runner}, err
}

// Classify takes RGB bytes of the model's size.
func (c *Classifier) Classify(rgb []byte) (api.Ranking, error) {
	outputs, err := c.Run(rgb)
	if err != nil {
		return api.Ranking{}, err
	}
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
			score := api.Score{Index: index, Label: c.Model.Card.Labels[index], Confidence: float32(weight)}
			top = slices.Insert(top, place, score)[:min(len(top)+1, topCount)]
		}
	}
	if math.IsNaN(total) {
		return api.Ranking{}, fmt.Errorf("model %s gives scores that are not numbers; make it again with `edged quantize`", c.Model.Name)
	}
	for i := range top {
		top[i].Confidence /= float32(total)
	}
	return api.Ranking{Label: top[0].Label, Confidence: top[0].Confidence, Top: top}, nil
}
