// Package batch classifies photos and videos as fast as the device can.
package batch

import (
	"context"
	"iter"
	"slices"
	"sync"

	"edged/camera"
	"edged/camera/wire"
	"edged/infer"
	"edged/models"
)

// maxLanes bounds memory, since each lane has its own copy of the weights.
const maxLanes = 8

// Batch is the models that each frame goes through.
type Batch struct {
	Worker camera.Worker
	Models []*infer.Placed
	// Fit, if set, replaces the models' own.
	Fit *models.Fit
}

// Item is a frame, with the scores of each model.
type Item struct {
	camera.Frame
	Scores []infer.Scores
}

type job struct {
	Item
	err  error
	done chan struct{}
}

// Classify yields the frames in order. An error that comes with a path is that file's alone, and the rest follows.
// Frames run side by side in lanes, which keeps the cores busier than splitting one frame among them does.
func (b Batch) Classify(ctx context.Context, paths []string) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		lanes := b.lanes()
		var tasks sync.WaitGroup
		defer tasks.Wait()
		reading, stop := context.WithCancel(ctx)
		defer stop()

		queue, inOrder := make(chan *job, 2*lanes), make(chan *job, 4*lanes)
		tasks.Go(func() {
			defer close(queue)
			defer close(inOrder)
			for frame, err := range b.Worker.Files(reading, paths, b.boxes()) {
				j := &job{Item: Item{Frame: frame}, err: err, done: make(chan struct{})}
				select {
				case inOrder <- j:
					queue <- j
				case <-reading.Done():
					return
				}
			}
		})
		for range lanes {
			tasks.Go(func() { b.lane(queue, lanes) })
		}
		for j := range inOrder {
			if <-j.done; !yield(j.Item, j.err) || j.err != nil && j.Path == "" {
				return
			}
		}
		if ctx.Err() != nil {
			yield(Item{}, ctx.Err())
		}
	}
}

func (b Batch) lanes() int {
	if slices.ContainsFunc(b.Models, func(model *infer.Placed) bool { return model.Options.GPU }) {
		return 1
	}
	return min(b.Models[0].Options.Threads, maxLanes)
}

func (b Batch) boxes() (boxes []wire.Box) {
	for _, model := range b.Models {
		box := wire.BoxFor(model.Graph, wire.Whole)
		if b.Fit != nil {
			box.PhotoFit = *b.Fit
		}
		boxes = append(boxes, box)
	}
	return boxes
}

// lane starts its classifiers while the worker does, and drains the queue whatever happens.
func (b Batch) lane(queue <-chan *job, lanes int) {
	var classifiers []*infer.Classifier
	var broken error
	for _, model := range b.Models {
		classifier, err := model.NewClassifier(max(1, model.Options.Threads/lanes))
		if broken = err; err != nil {
			break
		}
		defer classifier.Close()
		classifiers = append(classifiers, classifier)
	}
	for j := range queue {
		for i := 0; i < len(j.Crops) && broken == nil; i++ {
			var scores infer.Scores
			scores, broken = classifiers[i].Score(j.Crops[i])
			j.Scores = append(j.Scores, scores)
		}
		if broken != nil {
			j.Item, j.err = Item{}, broken
		}
		close(j.done)
	}
}
