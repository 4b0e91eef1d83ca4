package teach

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"edged/internal/api"
	"edged/models"
)

// model is a candidate that has been fitted to all examples.
type model struct {
	candidate
	head     head
	gate     gate
	suspects []suspect
}

// fitModel takes its confidences from heads that lack single examples. One that lacks a whole group, such as all of a
// class's night, says little about the head that has them all.
func fitModel(l *lesson, c candidate) (model, error) {
	h, err := fitHead(byClass(l, c.features, c.stage, all))
	if err != nil {
		return model{}, err
	}
	held, err := crossValidate(l, c.features, c.stage, l.foldsByExample())
	if err != nil {
		return model{}, err
	}
	h.scale(held.sharpness(l))
	return model{candidate: c, head: h, gate: fitGate(c.features), suspects: held.suspects(l)}, nil
}

// logits returns what the graph must: the classes' logits, and then unknown's.
func (m model) logits(seen sight) vector {
	logits := m.head.logits(seen[m.stage])
	return append(logits, floats.Max(logits)+m.gate.odds(seen[middle], all))
}

func (m model) graph(classes []api.TaughtClass) *models.Graph {
	b := builder{m.trunk.Clone()}
	b.Card = models.Card{Origin: "taught on " + b.Card.Origin, Recipe: b.Card.Recipe, HasUnknown: true}
	b.Card.Recipe.Fit = models.Fit{}
	for _, class := range classes {
		b.Card.Labels = append(b.Card.Labels, class.Name)
	}

	// The graph works with cosines: a distance is one less that. The reach is a rival whose cosine never changes.
	seen, known := b.Outputs[middle], slices.Concat(m.gate.known...)
	example := b.max("nearest_example", b.dense("examples", seen, known, make(vector, len(known))))
	rival := b.max("nearest_rival", b.dense("rivals", seen, withZeroRow(m.gate.blanks, seen.Channels()),
		append(make(vector, len(m.gate.blanks)), 1-m.gate.reach)))
	slope := steepness / m.gate.reach
	odds := b.add("odds", b.scale("odds.for", rival, slope), b.scale("odds.against", example, -slope))

	seen = b.Outputs[m.stage]
	unknown := b.add("unknown", odds, b.max("best_class", b.dense("classes", seen, m.head.weights, m.head.biases)))
	// Each term is zero where the other has its place, so their sum joins them.
	b.Outputs = []*models.Tensor{b.add("logits",
		b.dense("logits.classes", seen, withZeroRow(m.head.weights, seen.Channels()), slices.Concat(m.head.biases, vector{0})),
		b.scale("logits.unknown", unknown, append(make(vector, len(classes)), 1)...))}
	b.Prune()
	return b.Graph
}

func withZeroRow(rows []vector, width int) []vector {
	return slices.Concat(rows, []vector{make(vector, width)})
}

// check runs the file, and compares its answers with those that were fitted.
func (j Job) check(data []byte, m model) error {
	const tolerance = 0.05 // of a logit
	runner, err := j.start(data)
	if err != nil {
		return err
	}
	defer runner.Close()
	if !runner.Whole() {
		return errors.New("the result does not run whole on XNNPACK: name a base from `edged quantize`")
	}
	for _, p := range m.probes {
		outputs, err := runner.Run(p.rgb)
		if err != nil {
			return err
		}
		logits := convert[float64](outputs[0])
		if off := floats.Distance(logits, m.logits(*p.sight), math.Inf(1)); off > tolerance || floats.HasNaN(logits) {
			return fmt.Errorf("the result does not answer as it was fitted to (a logit is off by %.2g): please report this", off)
		}
	}
	return nil
}
