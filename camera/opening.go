package camera

import (
	"context"
	"time"

	"edged/camera/wire"
)

const (
	// openTimeout includes the wait for a stream's first key frame.
	openTimeout = 20 * time.Second
	// rivalTime is how long a network camera's first connection is the only one, and how long each rival lasts.
	rivalTime = 4 * time.Second
)

// opening is a worker on its way to a source's first frame.
type opening struct {
	cancel context.CancelFunc
	// overlaps says that another worker came before, so that the first reply may answer a look again.
	overlaps bool
	// done is closed once the fields below are set.
	done    chan struct{}
	process *process
	first   wire.Reply
	err     error
}

// begin starts a worker after a delay, and gives it until the timeout for its first reply.
func (w Worker) begin(ctx context.Context, source wire.Source, plan func() *wire.Plan, delay, timeout time.Duration) *opening {
	ctx, cancel := context.WithCancel(ctx)
	o := &opening{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(o.done)
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
		if o.process, o.err = w.start(ctx); o.err == nil {
			o.first, o.err = o.process.ask(wire.Request{Open: &source}, plan, time.Now(), timeout)
		}
	}()
	return o
}

func (o *opening) isDone() bool {
	select {
	case <-o.done:
		return true
	default:
		return false
	}
}

// close ends the worker, in whatever state. It may be repeated.
func (o *opening) close() {
	o.cancel()
	if <-o.done; o.process != nil {
		o.process.stop()
		o.process = nil
	}
}

// open returns an opening that is done. A connection that was made while a camera was down may hang on after
// its return, and looks like one that waits for a slow camera. So the first keeps its time, and fresh ones race it.
func (w Worker) open(ctx context.Context, source Source, plan func() *wire.Plan) *opening {
	first := w.begin(ctx, source.described(), plan, 0, openTimeout)
	if source.kind != network {
		<-first.done
		return first
	}
	for next := time.Now().Add(rivalTime); ; next = next.Add(rivalTime) {
		rival := w.begin(ctx, source.described(), plan, time.Until(next), rivalTime)
		select {
		case <-first.done:
			if first.err == nil || time.Now().Before(next) {
				rival.close()
				return first
			}
			<-rival.done
		case <-rival.done:
		}
		if rival.err == nil {
			first.close()
			return rival
		}
		if rival.close(); first.isDone() {
			return first
		}
	}
}
