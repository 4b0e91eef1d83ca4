package teach

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"edged/internal/api"
)

const (
	// suspectOdds is how many times likelier than its own another class must be for an example to look mislabelled.
	suspectOdds = 2
	// slipRatio is how many times nearer a slip is to another class than to its own.
	slipRatio = 4
)

type suspect struct {
	api.Suspect
	example int
}

// suspects returns the examples that look mislabelled, the surest first.
func (h heldOut) suspects(l *lesson) (found []suspect) {
	sharpness := h.sharpness(l)
	for i, e := range l.examples {
		p := softmax(sharpness, h.logits[i][0])
		if best := floats.MaxIdx(p); p[best] > suspectOdds*p[e.class] {
			found = append(found, suspect{example: i, Suspect: api.Suspect{
				Path: e.path, Given: l.classes[e.class].Name, Likelier: l.classes[best].Name, Confidence: float32(p[best]),
			}})
		}
	}
	slices.SortStableFunc(found, func(a, b suspect) int { return cmp.Compare(b.Confidence, a.Confidence) })
	return found
}

// leaveOutSlips removes, from the lesson and its features, the suspects that are almost the same picture as another class's
// and like nothing in their own: a wrong tap. One of them would teach the head to discount the very difference between the
// classes. Other suspects stay, since they may be the hard cases that were added on purpose.
func leaveOutSlips(l *lesson, f *features) error {
	held, err := crossValidate(l, f, middle, l.foldsByExample())
	if err != nil {
		return err
	}
	g := gate{known: f.known()}
	var slips []int
	for _, s := range held.suspects(l) {
		photo, class := g.known[s.example][0], l.examples[s.example].class
		own := g.distance(photo, func(i int) bool { return l.examples[i].class == class && i != s.example })
		other := g.distance(photo, func(i int) bool { return l.examples[i].class != class })
		if slipRatio*other < own && l.classes[class].Examples > api.MinExamples {
			s.LeftOut = true
			slips, l.slips = append(slips, s.example), append(l.slips, s.Suspect)
			l.classes[class].Examples--
		}
	}
	slices.Sort(slips)
	for _, i := range slices.Backward(slips) {
		l.examples, f.views = slices.Delete(l.examples, i, i+1), slices.Delete(f.views, i, i+1)
	}
	l.count()
	return nil
}
