// Package teach makes a model of the user's own classes: the first stages of a ResNet, a linear head that is fitted to
// example photos, and a gate that answers unknown for what is unlike them all.
package teach

import (
	"context"
	"slices"

	"edged/camera"
	"edged/infer/litert"
	"edged/internal/api"
	"edged/models"
)

// sizes are the input sizes to try, in order. Smaller ones do worse on new pictures, in a way that cross-validation on a
// fixed camera's examples does not show. Larger ones take longer, and did no better in trials.
var sizes = []int{96, 128}

const (
	// goodScore is the held-out score that ends the search.
	goodScore = 0.98
	// scoreTolerance is how much of the best score a cheaper candidate may lack.
	scoreTolerance = 0.02
)

// Job is what teaching needs. It runs on the CPU, so the same examples give the same bytes with or without a GPU.
type Job struct {
	Library *litert.Library
	Threads int
	Worker  camera.Worker
	// Base is an int8 ResNet.
	Base *models.Graph
	// Progress is called at the start of each pass over the examples, and its result after each example.
	Progress func(pass string, examples int) (step func())
}

// candidate is one depth at one size, with what cross-validation made of it.
type candidate struct {
	*features
	stage   stage
	heldOut heldOut
	score   float64
}

// Run learns from a folder that has a folder of photos for each class. It returns a .tflite file that has been run and checked.
func (j Job) Run(ctx context.Context, dir string) ([]byte, api.Teaching, error) {
	if err := checkBase(j.Base); err != nil {
		return nil, api.Teaching{}, err
	}
	l, err := findLesson(dir)
	if err != nil {
		return nil, api.Teaching{}, err
	}
	if err := j.survey(ctx, l); err != nil {
		return nil, api.Teaching{}, err
	}
	chosen, err := j.choose(ctx, l)
	if err != nil {
		return nil, api.Teaching{}, err
	}
	m, err := fitModel(l, chosen)
	if err != nil {
		return nil, api.Teaching{}, err
	}
	data, err := m.graph(l.classes).Encode()
	if err == nil {
		err = j.check(data, m)
	}
	if err != nil {
		return nil, api.Teaching{}, err
	}
	return data, report(l, m), ctx.Err()
}

// choose tries candidates from the cheapest on until one is good, and returns the cheapest that is about as good as any.
func (j Job) choose(ctx context.Context, l *lesson) (candidate, error) {
	var tried []candidate
	var best float64
	for _, size := range sizes {
		f, err := j.extract(ctx, l, size)
		if err == nil && size == sizes[0] {
			err = leaveOutSlips(l, f)
		}
		if err != nil {
			return candidate{}, err
		}
		for _, s := range []stage{middle, last} {
			held, err := crossValidate(l, f, s, l.foldsByGroup())
			if err != nil {
				return candidate{}, err
			}
			c := candidate{features: f, stage: s, heldOut: held, score: held.score(l)}
			if c.score >= goodScore {
				return c, nil
			}
			tried, best = append(tried, c), max(best, c.score)
		}
	}
	return tried[slices.IndexFunc(tried, func(c candidate) bool { return c.score >= best-scoreTolerance })], nil
}
