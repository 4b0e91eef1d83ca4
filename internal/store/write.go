package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"edged/internal/api"
)

// Each change here has reached the disk when it returns, and a power cut before that leaves what was there.

// WriteFile replaces a file. It makes the folders above it.
func WriteFile(path string, data []byte) error { return WriteFrom(path, bytes.NewReader(data)) }

// WriteFrom is WriteFile for content that is yet to arrive.
func WriteFrom(path string, content io.Reader) error {
	dir := filepath.Dir(path)
	if err := makeFolder(dir); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return cannotWrite(path, err)
	}
	defer file.Cleanup() //nolint:errcheck // Nothing more can be done about a temporary file.
	if _, err = io.Copy(file, content); err == nil {
		err = file.CloseAtomicallyReplace()
	}
	return cannotWrite(path, cmp.Or(err, SyncFolder(dir)))
}

func makeFolder(dir string) error {
	if exists(dir) {
		return nil
	}
	if err := makeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return cannotWrite(dir, err)
	}
	return SyncFolder(filepath.Dir(dir))
}

// move replaces nothing.
func move(from, to string) error {
	if exists(to) {
		return api.Mark(api.ErrConflict, fmt.Errorf("%s exists already", to))
	}
	return cannotWrite(to, cmp.Or(os.Rename(from, to), SyncFolder(filepath.Dir(to)), SyncFolder(filepath.Dir(from))))
}

func remove(path string) error {
	return cannotWrite(path, cmp.Or(os.RemoveAll(path), SyncFolder(filepath.Dir(path))))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// SyncFolder makes the names in a folder durable.
func SyncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// cannotWrite leaves out the names of temporary files. It passes nil on.
func cannotWrite(path string, err error) error {
	if err == nil {
		return nil
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("%s cannot be written (%w)", path, err)
}

// CheckWritable writes a file to the directory, or to the nearest above it that exists, and removes it.
func (d Dir) CheckWritable() error {
	dir := string(d)
	for !exists(dir) {
		dir = filepath.Dir(dir)
	}
	file, err := os.CreateTemp(dir, ".check")
	if err == nil {
		_, err = file.Write(make([]byte, 64<<10))
		err = cmp.Or(err, file.Sync(), file.Close(), os.Remove(file.Name()))
	}
	if err != nil {
		return fmt.Errorf("%w, so events would be kept only in memory: mend that, or set EDGED_STATE_DIR", cannotWrite(string(d), err))
	}
	return nil
}
