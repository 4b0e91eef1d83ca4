package camera

import (
	"context"
	"errors"
	"fmt"

	"edged/camera/wire"
)

// Watch makes one attempt at a live source: it hands replies to deliver until the source fails or ctx ends.
// It asks for the next frame as soon as deliver returns, under the plan that plan gives then. A signal on
// urgent, which may be nil, sends the plan at once. plan is called from several goroutines; a plan is
// replaced, never changed.
func (w Worker) Watch(ctx context.Context, source Source, plan func() *wire.Plan, urgent <-chan struct{}, deliver func(wire.Reply)) error {
	r := &relay{plan: plan, urgent: urgent, deliver: deliver, ages: source.kind != file}
	o := w.open(ctx, source, plan)
	defer o.close()
	var err error
	switch {
	case o.err != nil:
		err = o.err
	case o.first.Codec != "" && source.hasHardwareDecoder():
		err = w.relayWithHardware(ctx, r, source.described(), o)
	default:
		err = r.run(o, frameTimeout, nil)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, ErrNoLibrary):
		return err
	}
	return fmt.Errorf("%s: %s: %s", source, source.conceal(err.Error()), source.advice())
}
