// Package retry is the one supervisor of things that must be tried for ever.
package retry

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	firstDelay   = 250 * time.Millisecond
	longestDelay = 2 * time.Second
	// An attempt that works for less than this does not end an outage, so that flapping is neither fast nor loud.
	stableAfter = 10 * time.Second
)

// Forever repeats attempt, with jittered back-off, until ctx ends. attempt calls up once it works.
// An outage of the named thing is logged once, and so is its end.
func Forever(ctx context.Context, log *slog.Logger, name string, attempt func(ctx context.Context, up func()) error) {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval, delays.RandomizationFactor = firstDelay, longestDelay, 0.25
	saidUp, saidDown := false, false
	var lastUp time.Time
	for {
		var since time.Time
		err := attempt(ctx, func() {
			if since.IsZero() {
				since = time.Now()
			}
			if !saidUp {
				log.Info(name + " is online")
				saidUp = true
			}
		})
		if ctx.Err() != nil {
			return
		}
		if !since.IsZero() {
			if lastUp = time.Now(); lastUp.Sub(since) >= stableAfter {
				delays.Reset()
				saidDown = false
			}
		}
		// After a brief return, the log's last word must not stay "online".
		if !saidDown || saidUp && time.Since(lastUp) >= stableAfter {
			log.Error(name+" is offline; retrying", "cause", err)
			saidUp, saidDown = false, true
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delays.NextBackOff()):
		}
	}
}
