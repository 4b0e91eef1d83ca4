package rootfs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// InFolder returns the root that is unpacked in a folder.
func InFolder(dir string) *Root { return &Root{tree: folder(dir)} }

type folder string

func (f folder) at(path string) string { return filepath.Join(string(f), path) }

func (f folder) lstat(path string) (Kind, string, error) {
	if path == "/" {
		return Folder, "", nil // The folder itself may be named by a link.
	}
	info, err := os.Lstat(f.at(path))
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return Absent, "", nil
	case err != nil:
		return Absent, "", err
	case info.IsDir():
		return Folder, "", nil
	case info.Mode()&fs.ModeSymlink == 0:
		return File, "", nil
	}
	target, err := os.Readlink(f.at(path))
	return link, target, err
}

func (f folder) list(dir string) (names []string, err error) {
	entries, err := os.ReadDir(f.at(dir))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (f folder) read(path string, to io.Writer) error { return copyFrom(f.at(path), to) }

func copyFrom(path string, to io.Writer) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

func (f folder) mkdir(path string) error {
	return cmp.Or(os.Mkdir(f.at(path), 0o755), os.Chmod(f.at(path), 0o755)) // Whatever the umask.
}

func (f folder) symlink(path, target string) error { return os.Symlink(target, f.at(path)) }

func (f folder) write(path, from string, mode fs.FileMode) error {
	file, err := renameio.NewPendingFile(f.at(path), renameio.WithTempDir(filepath.Dir(f.at(path))), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // Nothing more can be done about a temporary file.
	if err := copyFrom(from, file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func (f folder) remove(path string) error { return os.Remove(f.at(path)) }
