package infer

import (
	"errors"
	"fmt"
	"slices"

	"edged/internal/dataset"
	"edged/internal/text"
	"edged/models"
)

// layout is how a model wants a picture.
type layout int

const (
	interleaved layout = iota
	planar
	grey
)

// Background is the class that TensorFlow's ImageNet models have before the thousand.
const Background = "background"

// ImageNetClasses is the only number of labels that a background class is assumed for.
const ImageNetClasses = 1000

const maxClasses = 1 << 20

// ErrNoRange marks a model whose input range only its user knows.
var ErrNoRange = errors.New("it does not say which numbers it takes for black and white: give --input-range= (for the daemon, " +
	"EDGED_MODEL_INPUT_RANGE or `edged model pack`) with " + rangeExamples)

// parseForeign gives someone else's model a graph that has only its ends, and what it says of itself.
func parseForeign(name string, data []byte, outline models.Outline) (*Model, error) {
	if err := outline.CheckClassifier(); err != nil {
		return nil, err
	}
	input, output := *outline.Inputs[0], outline.Outputs[0]
	if input.Type == models.UInt8 && input.Scales == nil {
		input.Scales = []float32{1} // It takes the bytes as they are.
	}
	m := &Model{Graph: &models.Graph{Input: &input, Outputs: []*models.Tensor{output}}, Name: name, Outline: outline, data: data}
	switch shape := input.Shape; {
	case len(shape) != 4 || shape[3] == 3:
	case shape[3] == 1:
		m.layout, input.Shape = grey, []int{shape[0], shape[1], shape[2], 3}
	case shape[1] == 1:
		m.layout, input.Shape = grey, []int{shape[0], shape[2], shape[3], 3}
	case shape[1] == 3:
		m.layout, input.Shape = planar, []int{shape[0], shape[2], shape[3], 3}
	}
	if err := m.checkEnds(); err != nil {
		return nil, err
	}
	if m.classes() > maxClasses {
		return nil, fmt.Errorf("it has %d classes, over the limit of %d", m.classes(), maxClasses)
	}

	described := outline.Metadata
	m.Card.Origin = described.Name
	filling := fillingRecipe(&input)
	switch m.Card.Recipe = filling; {
	case described.Packed != nil:
		m.Card.Recipe, m.RangeFrom = described.Packed.Recipe, "edged model pack"
	case input.Type != models.Float32 && (outline.Inputs[0].Scales == nil || isUsual(filling) && described.Recipe == nil):
		m.RangeFrom = "its input's quantization"
	case described.Recipe != nil:
		// What differs only by rounding is meant to take a picture's bytes as they are.
		if m.RangeFrom = "its metadata"; !isNear(filling, *described.Recipe) {
			m.Card.Recipe = *described.Recipe
		}
	}
	return m, m.Card.Recipe.Check()
}

// describe completes the card of someone else's model. It does not insist on a range.
func (m *Model) describe(hints Hints) (err error) {
	switch {
	case m.Outline.Own:
		return nil
	case hints.Range != InputRange{}:
		m.Card.Recipe, m.RangeFrom = hints.Range.recipe, "the user"
	}
	var labels []string
	switch described := m.Outline.Metadata; {
	case hints.Labels != "":
		m.LabelsFrom = hints.Labels
		labels, err = dataset.ReadList(hints.Labels)
	case described.Packed != nil:
		m.LabelsFrom, labels = "edged model pack", described.Packed.Labels
	case described.Labels != nil:
		m.LabelsFrom = "its packed file"
		labels, err = dataset.List(text.Decode(described.Labels))
	}
	if err != nil {
		return err
	}
	m.Card.Labels, err = fitLabels(labels, m.classes(), m.LabelsFrom)
	return err
}

// fitLabels returns a label for each class. Without any, makeSafe numbers them.
func fitLabels(labels []string, classes int, from string) ([]string, error) {
	if labels == nil && from == "" {
		if labels = make([]string, classes); classes == ImageNetClasses+1 {
			labels[0] = Background
		}
	}
	switch {
	case len(labels) == classes:
		return labels, nil
	case len(labels) == ImageNetClasses && classes == ImageNetClasses+1 && labels[0] != Background:
		return slices.Insert(labels, 0, Background), nil
	case len(labels) == classes+1 && labels[0] == Background:
		return labels[1:], nil
	}
	return nil, fmt.Errorf("it has %d classes, and %s has %d labels: give it one for each, in order, with any background class", classes, from, len(labels))
}
