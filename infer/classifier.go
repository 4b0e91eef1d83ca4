package infer

import (
	"edged/infer/litert"
	"edged/internal/api"
)

// Classifier turns pictures into ranked labels. Its methods must not be called concurrently.
type Classifier struct {
	*Runner
}

// NewClassifier starts a model whose one output is a logit for each of its labels.
func NewClassifier(library *litert.Library, model *Model, options litert.Options) (*Classifier, error) {
	if err := model.checkOutputs(); err != nil {
		return nil, err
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
	return c.Model.rank(outputs)
}
