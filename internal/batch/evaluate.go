package batch

import (
	"context"
	"fmt"
	"slices"

	"edged/internal/api"
	"edged/internal/dataset"
)

// Evaluate scores the first model against the examples' classes, and against the second model if there is one.
// With a second model the examples need no classes. It calls step after each photo.
func (b Batch) Evaluate(ctx context.Context, examples []dataset.Example, step func()) (api.Evaluation, error) {
	labels, compared := b.Models[0].Card.Labels, len(b.Models) > 1
	if compared && !slices.Equal(labels, b.Models[1].Card.Labels) {
		return api.Evaluation{}, fmt.Errorf("%s and %s have different classes: compare models of the same ones", b.Models[0].Name, b.Models[1].Name)
	}
	labelled := !compared || slices.ContainsFunc(examples, func(e dataset.Example) bool { return e.Class != "" })
	classes := dataset.NewClasses(labels)
	paths, truths := make([]string, len(examples)), make([][]int, len(examples))
	for i, example := range examples {
		var err error
		paths[i] = example.Path
		if truths[i], err = classes.Of(example); err != nil && labelled {
			return api.Evaluation{}, err
		}
	}

	var count, top1, top5, agreed int
	for item, err := range b.Classify(ctx, paths) {
		if err != nil {
			return api.Evaluation{}, err
		}
		top := item.Rankings[0].Top
		place := slices.IndexFunc(top, func(score api.Score) bool { return slices.Contains(truths[count], score.Index) })
		if place == 0 {
			top1++
		}
		if place >= 0 {
			top5++
		}
		if compared && top[0].Index == item.Rankings[1].Top[0].Index {
			agreed++
		}
		count++
		step()
	}

	result := api.Evaluation{Count: count}
	share := func(n int) *float64 { return new(float64(n) / float64(count)) }
	if labelled {
		result.Top1, result.Top5 = share(top1), share(top5)
	}
	if compared {
		result.Agreement = share(agreed)
	}
	return result, nil
}
