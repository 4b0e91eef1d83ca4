// Package apt has this computer's apt fetch packages for another system, from that system's own sources.
// It takes no privilege, and installs nothing.
package apt

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"edged/internal/flash/rootfs"
	"edged/internal/flash/tool"
)

// Apt has a folder of its own in the user's cache, where lists and packages are kept for the next time.
type Apt struct {
	dir  string
	lock *os.File
	// unreached is why some sources gave no list. That need not matter: NVIDIA ships one that is only a template.
	unreached error
}

// Open waits for whoever else fetches for such a system, and then brings the lists up to date.
func Open(ctx context.Context, root *rootfs.Root, platform rootfs.Platform) (*Apt, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	a := &Apt{dir: filepath.Join(cache, "edged", "apt", platform.Distribution+"-"+platform.Architecture)}
	for _, dir := range []string{"lists/partial", "archives/partial", "empty/partial"} {
		if err := os.MkdirAll(filepath.Join(a.dir, dir), 0o700); err != nil {
			return nil, err
		}
	}
	if a.lock, err = os.Open(a.dir); err != nil {
		return nil, err
	}
	if err = unix.Flock(int(a.lock.Fd()), unix.LOCK_EX); err == nil {
		err = a.configure(ctx, root, platform)
	}
	if err != nil {
		a.Close()
		return nil, err
	}
	_, a.unreached = a.get(ctx, "update", "--error-on=any")
	return a, nil
}

// Close lets others in, after which fetched files may go.
func (a *Apt) Close() { a.lock.Close() }

// Prefer takes the packages that match a pattern from one origin, even if another has later releases.
func (a *Apt) Prefer(pattern, origin string) error {
	pin := fmt.Sprintf("Package: %s\nPin: release o=%s\nPin-Priority: 990\n", pattern, origin)
	return os.WriteFile(a.copyOf("/etc/apt/preferences.d/00-edged"), []byte(pin), 0o600)
}

func (a *Apt) get(ctx context.Context, arguments ...string) (string, error) {
	command := tool.Command(ctx, "apt-get", append([]string{"--yes", "--quiet"}, arguments...)...)
	command.Env = append(command.Env, "APT_CONFIG="+filepath.Join(a.dir, "apt.conf"))
	return tool.Output(command)
}

// Fetch returns the files that a system needs in order to install the wanted packages, which are names or absolute
// paths. status is dpkg's list of what it has. Those that are given as paths are not among the files.
func (a *Apt) Fetch(ctx context.Context, status []byte, wanted ...string) (files []string, err error) {
	if err := os.WriteFile(filepath.Join(a.dir, "status"), status, 0o600); err != nil {
		return nil, err
	}
	install := slices.Clip(append([]string{"install", "--no-remove", "--no-install-recommends", "--allow-downgrades", "--download-only"}, wanted...))
	// Files that are in the cache would be left out of the list.
	listing, err := a.get(ctx, append(install, "--print-uris", "-o", "Dir::Cache::archives="+filepath.Join(a.dir, "empty"))...)
	if _, unmet, found := strings.Cut(listing, "unmet dependencies:"); err != nil && found {
		err = fmt.Errorf("unmet dependencies: %s", tool.LastWords(unmet))
	}
	if err == nil {
		_, err = a.get(ctx, install...)
	}
	if err != nil && a.unreached != nil {
		return nil, fmt.Errorf("the image's package sources must be in this computer's reach, and not all are: %w; so %w", a.unreached, err)
	} else if err != nil {
		return nil, fmt.Errorf("the image's package sources do not give what is needed: %w", err)
	}
	for line := range strings.Lines(listing) {
		// A line is 'URI' FILE SIZE HASH. apt leaves a package from a file: source where it is.
		switch fields := strings.Fields(line); {
		case len(fields) < 3 || !strings.HasPrefix(line, "'"):
		case !strings.HasPrefix(line, "'file:"):
			files = append(files, filepath.Join(a.dir, "archives", fields[1]))
		case !slices.Contains(wanted, localPath(fields[0])):
			files = append(files, localPath(fields[0]))
		}
	}
	return files, nil
}
