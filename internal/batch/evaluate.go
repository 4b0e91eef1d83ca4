package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"edged/infer"
	"edged/internal/api"
	"edged/internal/dataset"
)

const worstClasses, worstConfusions = 10, 3

// Evaluate scores the first so many models, as an ensemble, against the examples' classes, and against the next model
// if there is one. Then the examples need no classes. It calls step after each photo.
func (b Batch) Evaluate(ctx context.Context, ensemble int, examples []dataset.Example, step func()) (api.Evaluation, error) {
	first, compared := b.Models[0], len(b.Models) > ensemble
	for i, other := range b.Models {
		if !slices.Equal(first.Card.Labels, other.Card.Labels) || i < ensemble && first.Card.HasUnknown != other.Card.HasUnknown {
			return api.Evaluation{}, fmt.Errorf("%s and %s have different classes: use models of the same ones", first.Name, other.Name)
		}
	}
	labelled := !compared || slices.ContainsFunc(examples, func(e dataset.Example) bool { return e.Class != "" })
	classes := classesOf(first.Card.Labels, examples)
	paths, truths := make([]string, len(examples)), make([][]int, len(examples))
	for i, example := range examples {
		var err error
		paths[i] = example.Path
		if truths[i], err = classes.Of(example); err != nil && labelled {
			return api.Evaluation{}, err
		}
	}

	t := tally{classes: map[string]*classTally{}}
	for item, err := range b.Classify(ctx, paths) {
		if err != nil {
			return api.Evaluation{}, err
		}
		ranking := first.Rank(mean(item.Scores[:ensemble]))
		if labelled {
			t.add(first.Card.Labels[truths[t.count][0]], truths[t.count], ranking)
		}
		if compared && ranking.Top[0].Index == b.Models[ensemble].Rank(item.Scores[ensemble]).Top[0].Index {
			t.agreed++
		}
		t.count++
		step()
	}

	result := api.Evaluation{Count: t.count}
	if labelled {
		result.Top1, result.Top5, result.Worst = new(share(t.top1, t.count)), new(share(t.top5, t.count)), t.worst()
	}
	if compared {
		result.Agreement = new(share(t.agreed, t.count))
	}
	return result, nil
}

// classesOf takes a data set's indices for ImageNet's own, unless it has one that only a model with a background class has.
func classesOf(labels []string, examples []dataset.Example) dataset.Classes {
	classes := dataset.NewClasses(labels)
	if len(labels) == infer.ImageNetClasses+1 && labels[0] == infer.Background &&
		!slices.ContainsFunc(examples, func(e dataset.Example) bool { return e.Class == fmt.Sprint(infer.ImageNetClasses) }) {
		classes.FirstIndex = 1
	}
	return classes
}

func mean(all []infer.Scores) infer.Scores {
	result := make(infer.Scores, len(all[0]))
	for _, scores := range all {
		for i, score := range scores {
			result[i] += score / float64(len(all))
		}
	}
	return result
}

func share(part, whole int) float64 { return float64(part) / float64(whole) }

type tally struct {
	count, top1, top5, agreed int
	classes                   map[string]*classTally
}

type classTally struct {
	count, right int
	takenFor     map[string]int
}

func (t *tally) add(class string, truth []int, ranking api.Ranking) {
	c := cmp.Or(t.classes[class], &classTally{takenFor: map[string]int{}})
	t.classes[class] = c
	c.count++
	place := slices.IndexFunc(ranking.Top, func(score api.Score) bool { return slices.Contains(truth, score.Index) })
	if place >= 0 {
		t.top5++
	}
	if place == 0 {
		t.top1++
		c.right++
	} else {
		c.takenFor[ranking.Label]++
	}
}

// worst has the lowest accuracy first, and among equals the class with more photos.
func (t *tally) worst() (classes []api.ClassScore) {
	for label, c := range t.classes {
		if c.right == c.count {
			continue
		}
		score := api.ClassScore{Label: label, Count: c.count, Top1: share(c.right, c.count)}
		others := slices.SortedFunc(maps.Keys(c.takenFor), func(a, b string) int { return cmp.Or(c.takenFor[b]-c.takenFor[a], cmp.Compare(a, b)) })
		for _, other := range others[:min(len(others), worstConfusions)] {
			score.TakenFor = append(score.TakenFor, api.Confusion{Label: other, Count: c.takenFor[other]})
		}
		classes = append(classes, score)
	}
	slices.SortFunc(classes, func(a, b api.ClassScore) int {
		return cmp.Or(cmp.Compare(a.Top1, b.Top1), b.Count-a.Count, cmp.Compare(a.Label, b.Label))
	})
	return classes[:min(len(classes), worstClasses)]
}
