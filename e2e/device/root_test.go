//go:build device

package device

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"edged/internal/testkit"
)

// inRoot runs a script in a root, with no network but its own loopback. All that the script starts ends with it.
func inRoot(t *testing.T, dir, script string) string {
	t.Helper()
	return testkit.Run(t, []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, "unshare", "--mount", "--net", "--pid", "--kill-child", "sh", "-ec",
		`ip link set lo up; mount -t proc proc "$0/proc"; exec env -i PATH="$PATH" chroot "$0" bash -ec "$1"`, dir, script).Stdout.String()
}

func mainJob(t *testing.T, dir, program string) {
	t.Helper()
	assert.Contains(t, inRoot(t, dir, `
		if command -v go python3 cc; then exit 1; fi
		export EDGED_STATE_DIR=/tmp/state EDGED_DEVICE=clean EDGED_SOURCE=/srv/view.jpg
		setpriv --reuid edged --regid edged --init-groups `+program+` run &
		until (: </dev/tcp/127.0.0.1/1883) 2>/dev/null; do kill -0 $!; sleep 0.1; done
		grep -m1 shuttle < <(timeout 600 `+program+` listen)`), "space shuttle")
}

func TestACleanRootRunsThePackageAndThenABuildFromAClone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "root")
	testkit.Run(t, nil, "cp", "-a", root(t, "bare"), dir)
	t.Log(&testkit.Run(t, nil, edged(t), "flash", "--rootfs", dir, "--package", makeDeb(t, dir, "1"),
		"--add", testkit.Sample(t, "space_shuttle.jpg")+":/srv/view.jpg").Stderr)
	inRoot(t, dir, "chmod 644 /srv/view.jpg; sh /var/lib/edged-install/install")
	mainJob(t, dir, "/usr/bin/edged")

	clone := filepath.Join(t.TempDir(), "edged")
	testkit.Run(t, nil, "git", "clone", "--quiet", testkit.Path(t), clone)
	inRoot(t, dir, "dpkg --purge edged") // That leaves the libraries, and the user.
	testkit.Run(t, nil, "make", "-C", clone, "install", "DESTDIR="+dir)
	inRoot(t, dir, "chgrp edged /etc/edged/edged.env")
	testkit.Run(t, nil, "rm", "-rf", clone)
	mainJob(t, dir, "/usr/local/bin/edged")
}
