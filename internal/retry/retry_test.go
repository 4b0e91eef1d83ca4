package retry

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnOutageIsLoggedOnceAndRetriedCalmly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		attempts, last := 0, time.Now()
		Forever(ctx, slog.New(slog.NewTextHandler(&log, nil)), "it", func(_ context.Context, up func()) error {
			if attempts++; attempts > 20 && attempts <= 100 {
				assert.InDelta(t, longestDelay, time.Since(last), float64(longestDelay/2))
			}
			switch {
			case attempts > 50 && attempts < 80: // Flapping, and then gone again.
				up()
			case attempts == 100:
				up()
				time.Sleep(time.Hour)
			case attempts == 101:
				assert.Less(t, time.Since(last), 2*firstDelay)
				cancel()
			}
			last = time.Now()
			return errors.New("gone")
		})
		assert.Equal(t, []string{"offline", "online", "offline", "online", "offline"}, regexp.MustCompile(`o(n|ff)line`).FindAllString(log.String(), -1))
	})
}
