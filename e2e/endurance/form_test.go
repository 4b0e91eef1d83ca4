// Package endurance has the acceptance runs. Each has a short form, and with LONG=1 its full one.
package endurance

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func isLong() bool { return os.Getenv("LONG") == "1" }

// form picks the value for the form that is being run.
func form[T any](short, long T) T {
	if isLong() {
		return long
	}
	return short
}

// number reads a variable that tunes a run.
func number(t *testing.T, name string, fallback int) int {
	t.Helper()
	if os.Getenv(name) == "" {
		return fallback
	}
	value, err := strconv.Atoi(os.Getenv(name))
	require.NoError(t, err, name)
	return value
}

// seeded returns a run's chance, which SEED varies.
func seeded(t *testing.T) *rand.Rand {
	t.Helper()
	return rand.New(rand.NewPCG(uint64(number(t, "SEED", 1)), 0))
}
