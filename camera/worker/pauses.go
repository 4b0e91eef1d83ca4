package worker

import (
	"sync"
	"time"
)

const (
	pauseTick     = 250 * time.Millisecond
	shortestPause = 2 * pauseTick
)

// pauses notices when the whole process did not run, which a read cannot tell from a wait for its data.
type pauses struct {
	mu           sync.Mutex
	ran, resumed time.Time
}

// watchPauses runs until done is closed.
func watchPauses(done <-chan struct{}) *pauses {
	p := &pauses{ran: time.Now()}
	go func() {
		for ticks := time.Tick(pauseTick); ; {
			select {
			case <-ticks:
				p.lastEnded()
			case <-done:
				return
			}
		}
	}()
	return p
}

// lastEnded returns when the latest pause ended.
func (p *pauses) lastEnded() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Sub(p.ran) > shortestPause {
		p.resumed = now
	}
	p.ran = now
	return p.resumed
}
