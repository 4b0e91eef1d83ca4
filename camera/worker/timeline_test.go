package worker

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAYearOfDriftIsNoLag(t *testing.T) {
	for _, rate := range []float64{0.999, 1.001} {
		var line timeline
		start, random := time.Now(), rand.New(rand.NewPCG(1, 2))
		_, _ = line.date(0, start)
		for elapsed := time.Minute; elapsed < 365*24*time.Hour; elapsed += time.Minute {
			jitter := time.Duration(random.Int64N(int64(time.Second)))
			at, err := line.date(time.Duration(float64(elapsed)*rate), start.Add(elapsed+jitter))
			if off := at.Sub(start.Add(elapsed)); err != nil || off < 0 || off > time.Second {
				require.Fail(t, "misdated", "by %s after %s at rate %g: %v", off, elapsed, rate, err)
			}
		}
	}
}

func TestAJumpBackKeepsTheLag(t *testing.T) {
	var line timeline
	start := time.Now()
	_, _ = line.date(time.Hour, start)
	_, err := line.date(time.Hour+time.Second, start.Add(4*time.Second))
	require.ErrorContains(t, err, "3.0 s late")
	_, err = line.date(0, start.Add(5*time.Second))
	require.ErrorContains(t, err, "3.0 s late")
	at, err := line.date(4*time.Second, start.Add(6*time.Second))
	require.NoError(t, err)
	assert.Equal(t, start.Add(6*time.Second), at)
}
