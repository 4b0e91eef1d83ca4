package flash

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"edged/systemd"
)

// Addition is a file or folder of this computer's, and its place on the device.
type Addition struct{ From, To string }

// unfit are the folders that the device does not keep in its root file system.
var unfit = []string{"/boot/firmware", "/dev", "/proc", "/run", "/sys", "/tmp"}

// UnmarshalText reads SRC:DEST. A DEST that ends in a slash is the folder to put SRC in.
func (a *Addition) UnmarshalText(text []byte) error {
	colon := strings.LastIndex(string(text), ":/")
	if colon <= 0 {
		return errors.New("write SRC:DEST with an absolute DEST, such as ca.pem:/etc/edged/ca.pem")
	}
	if a.From, a.To = string(text[:colon]), string(text[colon+1:]); strings.HasSuffix(a.To, "/") {
		a.To += filepath.Base(a.From)
	}
	if a.To = path.Clean(a.To); within(a.To, unfit...) {
		return fmt.Errorf("%s is not in the device's root file system: use a place such as /etc/edged", a.To)
	}
	return nil
}

func within(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") })
}

// files are those to add, by their place on the device.
type files map[string]*file

type file struct {
	from string
	info fs.FileInfo
	// private is for what only root and the service may read.
	private bool
}

func (f files) add(a Addition) error {
	info, err := os.Stat(a.From)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		entries, err := os.ReadDir(a.From)
		for _, entry := range entries {
			if err == nil {
				err = f.add(Addition{filepath.Join(a.From, entry.Name()), path.Join(a.To, entry.Name())})
			}
		}
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is neither a file nor a folder", a.From)
	}
	for to, other := range f {
		if within(to, a.To) || within(a.To, to) {
			return fmt.Errorf("both %s and %s would go to %s: leave one out", filepath.Base(other.from), a.From, min(to, a.To))
		}
	}
	f[a.To] = &file{a.From, info, within(a.To, path.Dir(systemd.EnvFile), systemd.StateDir)}
	return nil
}

// share lets the service read what is at a path or below it, and reports whether anything is.
func (f files) share(name string) (found bool) {
	for to, file := range f {
		if within(to, name) {
			file.private, found = true, true
		}
	}
	return found
}

func (f files) size() (bytes int64) {
	for _, file := range f {
		bytes += file.info.Size()
	}
	return bytes
}
