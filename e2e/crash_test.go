package e2e

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"edged/internal/testkit"
)

// The unit does not restart after status 2, which is also Go's for a crash.
func TestACrashDoesNotPassForWrongSettings(t *testing.T) {
	d := newDevice(t)
	daemon := testkit.Start(t, append(d.env, "EDGED_ACCELERATOR=cpu"), "prlimit", "--core=0", testkit.Path(t, "bin/edged"), "run", "--env-file=/dev/null")
	testkit.Await(t, &daemon.Stderr, "publishing")
	assert.Equal(t, -1, daemon.Stop(syscall.SIGABRT))
}
