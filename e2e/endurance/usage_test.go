package endurance

import (
	"fmt"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

// usage is what processes hold. Memory is their own, in or out of swap: the pages of libraries come and go with the cache.
type usage struct {
	memoryMiB            float64
	threads, descriptors int
}

func (u usage) String() string {
	return fmt.Sprintf("%.1f MiB, %d threads, %d descriptors", u.memoryMiB, u.threads, u.descriptors)
}

func usageOf(t *testing.T, processes ...procfs.Proc) (u usage) {
	t.Helper()
	for _, p := range processes {
		status, err := p.NewStatus()
		require.NoError(t, err)
		stat, err := p.Stat()
		require.NoError(t, err)
		descriptors, err := p.FileDescriptorsLen()
		require.NoError(t, err)
		u = usage{u.memoryMiB + float64(status.RssAnon+status.VmSwap)/(1<<20), u.threads + stat.NumThreads, u.descriptors + descriptors}
	}
	return u
}

// floor is the least of each figure. A leak raises it, and work under way does not.
func floor(samples []usage) usage {
	least := samples[0]
	for _, u := range samples {
		least = usage{min(least.memoryMiB, u.memoryMiB), min(least.threads, u.threads), min(least.descriptors, u.descriptors)}
	}
	return least
}

// assertFlat compares the last quarter of the samples with the second. The first is for warming up.
func assertFlat(t *testing.T, subject string, samples []usage, slack usage) {
	t.Helper()
	quarter := len(samples) / 4
	early, late := floor(samples[quarter:2*quarter]), floor(samples[len(samples)-quarter:])
	t.Logf("%s, by quarter: %s; %s; %s; %s", subject, floor(samples[:quarter]), early, floor(samples[2*quarter:3*quarter]), late)
	assert.LessOrEqual(t, late.memoryMiB, early.memoryMiB+slack.memoryMiB, "memory of %s", subject)
	assert.LessOrEqual(t, late.threads, early.threads+slack.threads, "threads of %s", subject)
	assert.LessOrEqual(t, late.descriptors, early.descriptors+slack.descriptors, "descriptors of %s", subject)
}

// written returns the bytes that a daemon and its workers have sent to a disk, in whole pages.
func written(t *testing.T, daemon *testkit.Process) (bytes uint64) {
	t.Helper()
	for _, p := range daemon.Family() {
		io, err := p.IO()
		require.NoError(t, err)
		bytes += io.WriteBytes
	}
	return bytes
}
