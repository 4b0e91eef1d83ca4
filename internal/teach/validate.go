package teach

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const foldCount = 5

// foldsByGroup gives each example a fold, and keeps near-duplicates together. A class that is all one group has to be
// split nonetheless, so that no head lacks it: then the score serves to compare candidates, but is no accuracy.
func (l *lesson) foldsByGroup() []int {
	var groups [][]int
	places := map[int]int{}
	for i, e := range l.examples {
		place, seen := places[e.group]
		if !seen || l.classes[e.class].Distinct == 1 {
			place, groups = len(groups), append(groups, nil)
			places[e.group] = place
		}
		groups[place] = append(groups[place], i)
	}
	slices.SortStableFunc(groups, func(a, b []int) int { return cmp.Compare(len(b), len(a)) })
	folds, filled := make([]int, len(l.examples)), make([][foldCount]float64, len(l.classes))
	for _, group := range groups {
		counts := filled[l.examples[group[0]].class][:]
		emptiest := floats.MinIdx(counts)
		counts[emptiest] += float64(len(group))
		for _, i := range group {
			folds[i] = emptiest
		}
	}
	return folds
}

// foldsByExample parts near-duplicates, so that each example is judged by those that are most like it.
func (l *lesson) foldsByExample() []int {
	folds := make([]int, len(l.examples))
	for i := range folds {
		folds[i] = i % foldCount
	}
	return folds
}

// heldOut has logits for the ownViews of each example, from a head that was fitted without the example's fold.
type heldOut struct {
	folds  []int
	logits [][ownViews]vector
}

func crossValidate(l *lesson, f *features, s stage, folds []int) (heldOut, error) {
	held := heldOut{folds: folds, logits: make([][ownViews]vector, len(folds))}
	for fold := range slices.Max(folds) + 1 {
		h, err := fitHead(byClass(l, f, s, func(i int) bool { return folds[i] != fold }))
		if err != nil {
			return heldOut{}, err
		}
		for i := range folds {
			for view := 0; view < ownViews && folds[i] == fold; view++ {
				held.logits[i][view] = h.logits(f.views[i][view][s])
			}
		}
	}
	return held, nil
}

// byClass sorts the views of some of the examples into their classes.
func byClass(l *lesson, f *features, s stage, wanted func(example int) bool) [][]vector {
	classes := make([][]vector, len(l.classes))
	for i, e := range l.examples {
		if wanted(i) {
			classes[e.class] = append(classes[e.class], at(s, f.views[i])...)
		}
	}
	return classes
}

// average is the mean of a measure over the views, in which each class counts the same.
func (h heldOut) average(l *lesson, measure func(class int, logits vector) float64) (result float64) {
	for i, e := range l.examples {
		for _, logits := range h.logits[i] {
			result += measure(e.class, logits) / float64(ownViews*l.classes[e.class].Examples*len(l.classes))
		}
	}
	return result
}

// score is the share of views that got their class.
func (h heldOut) score(l *lesson) float64 {
	return h.average(l, func(class int, logits vector) float64 {
		if floats.MaxIdx(logits) == class {
			return 1
		}
		return 0
	})
}

// sharpness returns the factor that turns the logits into honest probabilities: the one with the least cross-entropy.
// It aims a little short of certainty, so that confidences still rank pictures when every example is right.
func (h heldOut) sharpness(l *lesson) float64 {
	const doubt, steps = 0.01, 24
	low, high := 1e-4, 1e2
	for range steps {
		factor := math.Sqrt(low * high)
		slope := h.average(l, func(class int, logits vector) float64 {
			others := (floats.Sum(logits) - logits[class]) / float64(len(logits)-1)
			return floats.Dot(softmax(factor, logits), logits) - (1-doubt)*logits[class] - doubt*others
		})
		if slope < 0 {
			low = factor
		} else {
			high = factor
		}
	}
	return low
}
