//go:build device

package device

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
	"edged/internal/testkit/images"
)

func TestACardIsShownAskedForAndVerified(t *testing.T) {
	backing := testkit.Write(t, "card", nil)
	require.NoError(t, os.Truncate(backing, 3<<30))
	testkit.Run(t, nil, "mkfs.ext4", "-q", "-L", "holiday", backing)
	card := strings.TrimSpace(testkit.Run(t, nil, "losetup", "--find", "--show", backing).Stdout.String())
	defer func() { assert.NoError(t, exec.CommandContext(t.Context(), "losetup", "--detach", card).Run()) }()
	command := []string{edged(t), "flash", images.Make(t, images.Jetson, root(t, "bare"), 20), "-o", card, "--package", makeDeb(t, "", "1")}
	flash := func(script string) *testkit.Process {
		return testkit.Start(t, nil, "unshare", append([]string{"--mount", "sh", "-ec", script, card}, command...)...)
	}

	mounted := flash(`mount -o ro "$0" ` + t.TempDir() + `; "$@" --yes`)
	assert.Equal(t, 2, mounted.Wait())
	assert.Contains(t, mounted.Stderr.String(), card+" is mounted")
	declined := flash(`echo no | "$@"`)
	assert.Equal(t, 1, declined.Wait())
	assert.Regexp(t, "(?s)"+card+" 3.2 GB.*Erase everything.*left as it is", declined.Stderr.String())
	assert.Equal(t, "holiday\n", testkit.Run(t, nil, "e2label", backing).Stdout.String())

	require.Zero(t, flash(`echo yes | "$@"`).Wait())
	testkit.Run(t, nil, "e2fsck", "-fn", images.Root(backing))
	assert.Contains(t, testkit.Run(t, nil, "debugfs", "-R", "ls /var/lib/edged-install", images.Root(backing)).Stdout.String(), "libopencv-core")
}
