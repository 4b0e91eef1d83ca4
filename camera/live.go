package camera

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"edged/camera/wire"
)

// Opening includes the wait for a stream's first key frame.
const (
	openTimeout  = 20 * time.Second
	frameTimeout = 8 * time.Second
)

// Watch makes one attempt at a live source: it hands replies to deliver until the source fails or ctx ends.
// It asks for the next frame as soon as deliver returns, under the plan that plan gives then. A signal on
// urgent, which may be nil, sends the plan at once. plan is called from several goroutines; a plan is
// replaced, never changed.
func (w Worker) Watch(ctx context.Context, source Source, plan func() *wire.Plan, urgent <-chan struct{}, deliver func(wire.Reply)) error {
	var amending sync.WaitGroup
	defer amending.Wait()
	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	p, err := w.start(attempt)
	if err != nil {
		return err
	}
	defer p.stop()
	request, timeout := wire.Request{Open: new(source.described())}, openTimeout
	for {
		reply, err := p.ask(request, plan, timeout)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, ErrNoLibrary):
			return err
		case err != nil:
			return fmt.Errorf("%s: %w: %s", source, err, source.advice())
		}
		if request.Open != nil {
			amending.Go(func() {
				for {
					select {
					case <-urgent:
						p.amend(plan)
					case <-attempt.Done():
						return
					}
				}
			})
		}
		p.takeLog() // Complaints about frames that are past would mislead later, and must not pile up.
		deliver(reply)
		request, timeout = wire.Request{Served: max(request.Served, reply.Look)}, frameTimeout
	}
}
