package teach

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"edged/infer"
	"edged/models"
)

const (
	// maxLanes bounds memory, since each lane has its own copy of the weights.
	maxLanes      = 4
	strangerCount = 16
)

type vector = []float64

// sight is what each stage makes of one picture.
type sight [stageCount]vector

// features is what a trunk made of a lesson.
type features struct {
	trunk *models.Graph
	// views has the sights of each example's views.
	views [][]sight
	// strangers are generated pictures that are like no example, and blanks are blankPictures.
	strangers, blanks []sight
	// probes are pictures that were kept for checking the file: an example of each class, a stranger and a blank.
	probes []probe
}

type probe struct {
	rgb   []byte
	sight *sight
}

// extract runs every picture through the base at one size. Pictures run side by side in lanes, and are not kept.
func (j Job) extract(ctx context.Context, l *lesson, size int) (*features, error) {
	trunk, err := newTrunk(j.Base, size)
	if err != nil {
		return nil, err
	}
	data, err := trunk.Encode()
	if err != nil {
		return nil, err
	}
	lanes, ctx := errgroup.WithContext(ctx)
	queue := make(chan probe, maxLanes*ownViews)
	for range min(j.Threads, maxLanes) {
		lanes.Go(func() error { return j.lane(data, queue) })
	}
	f := &features{trunk: trunk, views: make([][]sight, len(l.examples))}
	// submit returns sights that are filled in by the time that the lanes end.
	submit := func(pictures [][]byte, keepFirst bool) []sight {
		sights := make([]sight, len(pictures))
		if keepFirst {
			f.probes = append(f.probes, probe{pictures[0], &sights[0]})
		}
		for i, rgb := range pictures {
			select {
			case queue <- probe{rgb, &sights[i]}:
			case <-ctx.Done():
			}
		}
		return sights
	}
	lanes.Go(func() error {
		defer close(queue)
		f.strangers, f.blanks = submit(strangerPictures(size), true), submit(blankPictures(size), true)
		// Once any class has night examples, all get grey views: otherwise the lack of colour would pass for a class.
		night := l.hasNight()
		return j.read(ctx, l, fmt.Sprintf("learning at %d px", size), viewBoxes(size), func(i int, crops [][]byte) {
			e := l.examples[i]
			f.views[i] = submit(viewsOf(crops, i, night && !e.night), i == 0 || l.examples[i-1].class != e.class)
		})
	})
	return f, lanes.Wait()
}

func (j Job) lane(trunk []byte, queue <-chan probe) error {
	runner, err := j.start(trunk)
	if err != nil {
		return err
	}
	defer runner.Close()
	for p := range queue {
		outputs, err := runner.Run(p.rgb)
		if err != nil {
			return err
		}
		for s := range p.sight {
			p.sight[s] = convert[float64](outputs[s])
		}
	}
	return nil
}

func strangerPictures(size int) (pictures [][]byte) {
	for seed := range uint64(strangerCount) {
		pictures = append(pictures, infer.GeneratedPicture(size, size, seed))
	}
	return pictures
}

// known returns the views of each example as the gate sees them.
func (f *features) known() (known [][]vector) {
	for _, views := range f.views {
		known = append(known, at(middle, views))
	}
	return known
}

// at returns one stage's part of the sights.
func at(s stage, sights ...[]sight) (vectors []vector) {
	for _, seen := range slices.Concat(sights...) {
		vectors = append(vectors, seen[s])
	}
	return vectors
}
