package teach

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"edged/internal/api"
)

const (
	advisedExamples = 10
	// poorAccuracy is the held-out accuracy under which teaching warns.
	poorAccuracy = 0.9
)

func report(l *lesson, m model) api.Teaching {
	r := api.Teaching{Classes: l.classes, Suspects: append([]api.Suspect{}, l.slips...), Depth: m.stage.depth(), Size: m.trunk.Width()}
	for _, s := range m.suspects {
		r.Suspects = append(r.Suspects, s.Suspect)
	}
	if alike := l.names(func(c api.TaughtClass) bool { return c.Distinct == 1 }); alike != "" {
		r.Unmeasured = fmt.Sprintf("the examples of %s are near-duplicates, so none can be held out; add some from other times", alike)
	} else {
		r.Confusion = confusion(l, m)
		r.Accuracy = new(accuracy(l, r.Confusion))
	}
	r.Warnings = warnings(l, m)
	return r
}

// confusion counts what the whole model, with its gate, makes of each photo when that photo's fold is held out.
func confusion(l *lesson, m model) [][]int {
	table := make([][]int, len(l.classes))
	for class := range table {
		table[class] = make([]int, len(l.classes)+1)
	}
	folds := m.heldOut.folds
	for i, e := range l.examples {
		answer := floats.MaxIdx(m.heldOut.logits[i][0])
		if m.gate.odds(m.views[i][0][middle], func(other int) bool { return folds[other] != folds[i] }) > 0 {
			answer = len(l.classes)
		}
		table[e.class][answer]++
	}
	return table
}

func accuracy(l *lesson, confusion [][]int) float64 {
	var sum float64
	for i, class := range l.classes {
		sum += float64(confusion[i][i]) / float64(class.Examples)
	}
	return sum / float64(len(l.classes))
}

func warnings(l *lesson, m model) []string {
	found := []string{}
	warn := func(applies bool, format string, arguments ...any) {
		if applies {
			found = append(found, fmt.Sprintf(format, arguments...))
		}
	}
	few := l.names(func(c api.TaughtClass) bool { return c.Examples < advisedExamples })
	warn(few != "", "there are few examples of %s: %d a class are more reliable", few, advisedExamples)
	dayOnly := l.names(func(c api.TaughtClass) bool { return c.Night == 0 })
	warn(dayOnly != "" && l.hasNight(), "there are night (grey) examples, but none of %s: add some, or answers at night may be wrong", dayOnly)
	nightOnly := l.names(func(c api.TaughtClass) bool { return c.Night == c.Examples })
	hasDay := slices.ContainsFunc(l.examples, func(e example) bool { return !e.night })
	warn(nightOnly != "" && hasDay, "there are daylight (colour) examples, but none of %s: add some, or answers by day may be wrong", nightOnly)
	warn(m.score < poorAccuracy, "the classes are hard to tell apart: check the examples, add more, or frame what differs more closely")
	warn(m.gate.widened, "the examples vary so much that an unrelated picture may get a class, and not unknown")
	warn(l.loose > 0, "photos that are in no class's folder were passed over (%d)", l.loose)
	return found
}

// names lists some of the classes for a message.
func (l *lesson) names(wanted func(api.TaughtClass) bool) string {
	var names []string
	for _, class := range l.classes {
		if wanted(class) {
			names = append(names, strconv.Quote(class.Name))
		}
	}
	return strings.Join(names, ", ")
}
