package camera

import (
	"context"
	"errors"
	"fmt"
	"time"

	"edged/camera/wire"
)

// Opening includes the wait for a stream's first key frame.
const (
	openTimeout  = 20 * time.Second
	frameTimeout = 8 * time.Second
)

// Watch makes one attempt at a live source: it hands replies to deliver until the source fails or ctx ends.
// It asks for the next frame as soon as deliver returns, under the plan that plan gives then. A plan is
// replaced, never changed.
func (w Worker) Watch(ctx context.Context, source Source, plan func() *wire.Plan, deliver func(wire.Reply)) error {
	p, err := w.start(ctx)
	if err != nil {
		return err
	}
	defer p.stop()
	open, timeout := &wire.Source{Location: source.location(), Live: true}, openTimeout
	for {
		reply, err := p.ask(open, plan(), timeout)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, ErrNoLibrary):
			return err
		case err != nil:
			return fmt.Errorf("%s: %w: %s", source, err, source.advice())
		}
		p.takeLog() // Complaints about frames that are past would mislead later, and must not pile up.
		deliver(reply)
		open, timeout = nil, frameTimeout
	}
}
