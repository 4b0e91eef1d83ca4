package camera

import (
	"fmt"
	"sync"
	"time"

	"edged/camera/wire"
)

const (
	frameTimeout = 6 * time.Second
	// maxAge holds even if the worker is paused between checking a frame's age and sending it.
	maxAge = 2250 * time.Millisecond
)

// relay passes a live source's replies on, from one worker after another.
type relay struct {
	plan    func() *wire.Plan
	urgent  <-chan struct{}
	deliver func(wire.Reply)
	// ages is false for files, whose frames are as good later.
	ages bool
	// served is the highest look that was delivered.
	served int
	// dropped and notice are owed to the next reply.
	dropped int
	notice  string
}

// run relays an opened worker's replies until none is usable within the timeout, or until enough, if set, says so.
func (r *relay) run(o *opening, timeout time.Duration, enough func() bool) (err error) {
	p := o.process
	done := make(chan struct{})
	var amending sync.WaitGroup
	amending.Go(func() {
		for {
			select {
			case <-r.urgent:
				p.amend(r.plan)
			case <-done:
				return
			}
		}
	})
	defer amending.Wait()
	defer close(done)
	defer p.closePipes()

	var tooOld error
	for reply, since, repeated := o.first, time.Now(), o.overlaps; ; repeated = false {
		p.takeLog() // Complaints about frames that are past would mislead later, and must not pile up.
		age := time.Since(reply.Captured)
		discarded := repeated || r.ages && age > maxAge
		if !discarded {
			r.pass(reply)
			since, tooOld = time.Now(), nil
		} else if !repeated {
			r.dropped += reply.Dropped + 1
			tooOld = fmt.Errorf("the last frame was %.1f s old: this device or the network is too slow for it", age.Seconds())
		}
		if enough != nil && enough() {
			return nil
		}
		if reply, err = p.ask(wire.Request{Discarded: discarded, Served: r.served}, r.plan, since, timeout); err != nil {
			if tooOld != nil && p.killed {
				return fmt.Errorf("%w; %w", err, tooOld)
			}
			return err
		}
	}
}

func (r *relay) pass(reply wire.Reply) {
	reply.Dropped, reply.Notice = reply.Dropped+r.dropped, r.notice
	r.served, r.dropped, r.notice = max(r.served, reply.Look), 0, ""
	r.deliver(reply)
}
