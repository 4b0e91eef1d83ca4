// Package flash makes a vendor's image, or root file system, into one that boots into edged.
package flash

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/sys/unix"

	"edged/internal/config"
	"edged/internal/flash/disk"
	"edged/internal/flash/rootfs"
	"edged/internal/flash/tool"
)

// Options say what the device gets. All but Package, Log, Progress and Confirm may be empty.
type Options struct {
	Package, EnvFile, Zones string
	Name                    config.Name
	Add                     []Addition
	NTP                     Host
	SkipWizard              bool

	Log      *slog.Logger
	Progress disk.Progress
	// Confirm is shown a card, and returns nil if that may be erased.
	Confirm func(description []string) error
}

// Host is a name or an address.
type Host string

// UnmarshalText refuses what would be more than one word in a configuration.
func (h *Host) UnmarshalText(text []byte) error {
	if !regexp.MustCompile(`^[\w.-]+$|^[[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:]:.]*$`).Match(text) {
		return errors.New("use a host name or address, with no scheme or port")
	}
	*h = Host(text)
	return nil
}

// Invalid marks what is wrong with the options, or with the files that they name.
type Invalid struct{ error }

func (e Invalid) Unwrap() error { return e.error }

type job struct {
	Options
	// scratch is a private folder.
	scratch string
	deb     debPackage
	envText string
}

// run checks all that can be checked without the image, which may take minutes to unpack, and then does the work.
func (o Options) run(ctx context.Context, work func(*job) error) (err error) {
	if err := tool.Need(ctx, "dpkg-deb", "apt-get"); err != nil {
		return err
	}
	j := &job{Options: o}
	if j.scratch, err = os.MkdirTemp("", "edged-flash"); err != nil {
		return err
	}
	defer os.RemoveAll(j.scratch)
	if j.scratch, err = filepath.Abs(j.scratch); err != nil {
		return err
	}
	if j.deb, err = openPackage(ctx, o.Package, j.scratch); err != nil {
		return Invalid{err}
	}
	if _, err := j.setUp(nil); err != nil && !errors.Is(err, errNotOnDevice) {
		return err
	}
	return work(j)
}

// scratchFile keeps the name, which messages show.
func (j *job) scratchFile(name string, content []byte) (string, error) {
	dir, err := os.MkdirTemp(j.scratch, "")
	if err != nil {
		return "", err
	}
	file := filepath.Join(dir, name)
	return file, errors.Join(os.WriteFile(file, content, 0o600), os.Chmod(file, 0o644))
}

// Folder changes a root file system in place. If that fails, it takes out what it has added.
func (o Options) Folder(ctx context.Context, dir string) error {
	info, err := os.Stat(dir)
	own, _ := os.Stat("/")
	switch {
	case err != nil || !info.IsDir():
		return Invalid{fmt.Errorf("%s is not a folder: name one such as Linux_for_Tegra/rootfs", dir)}
	case os.SameFile(info, own):
		return Invalid{errors.New("that is this computer's own root: install the package with apt instead")}
	case os.Geteuid() != 0:
		return Invalid{fmt.Errorf("the files in %s must be root's: use sudo", dir)}
	}
	return o.run(ctx, func(j *job) error {
		root := rootfs.InFolder(dir)
		p, err := j.plan(ctx, root, dir)
		if err != nil {
			return err
		}
		defer p.Close()
		if err = needRoom(dir, p.written); err == nil {
			err = errors.Join(p.apply(root), ctx.Err())
		}
		if err != nil {
			return errors.Join(explainFull(err, dir), root.Undo())
		}
		return nil
	})
}

// needRoom spares the tools a full disk, which they do not all report.
func needRoom(dir string, bytes int64) error {
	const spare = 8 << 20
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err == nil && int64(disk.Bavail)*disk.Bsize < bytes+spare {
		return unix.ENOSPC
	}
	return nil
}

func explainFull(err error, dir string) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || err != nil && !errors.As(err, new(Invalid)) && needRoom(dir, 0) != nil {
		return fmt.Errorf("the disk of %s is full: free some space, or use another", dir)
	}
	return err
}
