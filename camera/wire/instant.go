package wire

import (
	"time"

	"golang.org/x/sys/unix"
)

// Instant is a reading of the system's monotonic clock. Unlike that within a time.Time, it means the same to
// every process.
type Instant time.Duration

func now() Instant {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // Linux always has this clock.
	return Instant(t.Nano())
}

// both reads the two clocks at one moment, even if the process is paused on the way.
func both() (time.Time, Instant) {
	for {
		t, i := time.Now(), now()
		if time.Since(t) < time.Millisecond {
			return t, i
		}
	}
}

// InstantOf converts a time that has a monotonic reading.
func InstantOf(t time.Time) Instant {
	present, i := both()
	return i + Instant(t.Sub(present))
}

// Time has a monotonic reading, and the wall time by the clock as it is set now.
func (i Instant) Time() time.Time {
	t, present := both()
	return t.Add(time.Duration(i - present))
}
