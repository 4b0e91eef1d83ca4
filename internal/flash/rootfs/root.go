// Package rootfs reads and changes another system's root file system, in an image or a folder, without running it.
package rootfs

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// Kind is what lies at a path.
type Kind int

// The kinds. File stands for all that is neither a folder nor a link.
const (
	Absent Kind = iota
	File
	Folder
	link
)

// tree takes absolute paths with no link above their last part, and follows none. What it makes must be absent.
type tree interface {
	lstat(path string) (kind Kind, target string, err error)
	list(dir string) ([]string, error)
	read(path string, to io.Writer) error
	mkdir(path string) error
	symlink(path, target string) error
	// write replaces a file.
	write(path, from string, mode fs.FileMode) error
	remove(path string) error
}

// Root follows links as its own system would, so that none leads to this computer's files.
type Root struct {
	tree tree
	made []string
}

// resolve follows every link in a path.
func (r *Root) resolve(name string) (resolved string, kind Kind, err error) {
	const maxLinks = 40
	resolved, kind = "/", Folder
	for rest, links := strings.Split(name, "/"), 0; len(rest) > 0; {
		next, target := path.Join(resolved, rest[0]), ""
		if kind, target, err = r.tree.lstat(next); err != nil {
			return "", Absent, err
		}
		if rest = rest[1:]; kind != link {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", Absent, fmt.Errorf("%s is a loop of links", name)
		}
		if rest = append(strings.Split(target, "/"), rest...); path.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved, kind, nil
}

// entry follows the links above a path's last part.
func (r *Root) entry(name string) (resolved string, kind Kind, target string, err error) {
	dir, _, err := r.resolve(path.Dir(name))
	if err != nil {
		return "", Absent, "", err
	}
	resolved = path.Join(dir, path.Base(name))
	kind, target, err = r.tree.lstat(resolved)
	return resolved, kind, target, err
}

// Kind is Absent also for what cannot be reached.
func (r *Root) Kind(name string) Kind {
	_, kind, _ := r.resolve(name)
	return kind
}

// Target is empty unless the path is a link.
func (r *Root) Target(name string) string {
	_, _, target, _ := r.entry(name)
	return target
}

// ReadFile returns a file's content.
func (r *Root) ReadFile(name string) ([]byte, error) {
	resolved, kind, err := r.resolve(name)
	if err == nil && kind != File {
		err = fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	var content bytes.Buffer
	if err == nil {
		err = r.tree.read(resolved, &content)
	}
	return content.Bytes(), err
}

// List returns the paths in a folder, if there is one.
func (r *Root) List(dir string) ([]string, error) {
	resolved, kind, err := r.resolve(dir)
	if kind != Folder {
		return nil, err
	}
	names, err := r.tree.list(resolved)
	for i := range names {
		names[i] = path.Join(dir, names[i])
	}
	return names, err
}

// Put copies one of this computer's files in, as root's, and reads it back. It makes the folders above it.
func (r *Root) Put(name, from string, mode fs.FileMode) error {
	resolved, err := r.prepare(name, File)
	if err != nil {
		return err
	}
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	wanted, stored := sha256.New(), sha256.New()
	if _, err = io.Copy(wanted, file); err == nil {
		err = r.tree.write(resolved, from, mode)
	}
	if err == nil {
		err = r.tree.read(resolved, stored)
	}
	if err == nil && !bytes.Equal(wanted.Sum(nil), stored.Sum(nil)) {
		err = fmt.Errorf("%s does not read back as it was written: check the disk", name)
	}
	return err
}

// Link makes a symbolic link, and reads it back.
func (r *Root) Link(name, target string) error {
	resolved, err := r.prepare(name, Absent)
	if err == nil {
		err = r.tree.symlink(resolved, target)
	}
	if err == nil && r.Target(name) != target {
		err = fmt.Errorf("%s does not read back as it was written: check the disk", name)
	}
	return err
}

// prepare makes the folders above a path, and removes what is there unless it is of the kind that may stay.
func (r *Root) prepare(name string, mayStay Kind) (string, error) {
	if err := r.makeFolder(path.Dir(name)); err != nil {
		return "", err
	}
	resolved, kind, _, err := r.entry(name)
	switch {
	case err != nil:
	case kind == Folder:
		err = fmt.Errorf("%s is a folder in the image", name)
	case kind == Absent:
		r.made = append(r.made, resolved)
	case kind != mayStay:
		err = r.tree.remove(resolved)
	}
	return resolved, err
}

func (r *Root) makeFolder(dir string) error {
	resolved, kind, err := r.resolve(dir)
	switch {
	case err != nil || kind == Folder:
		return err
	case kind == File:
		return fmt.Errorf("%s is a file in the image, not a folder", dir)
	}
	if err := r.makeFolder(path.Dir(resolved)); err != nil {
		return err
	}
	r.made = append(r.made, resolved)
	return r.tree.mkdir(resolved)
}

// Remove deletes a file or link, if it is there.
func (r *Root) Remove(name string) error {
	resolved, kind, _, err := r.entry(name)
	if err != nil || kind == Absent {
		return err
	}
	return r.tree.remove(resolved)
}

// Undo removes what was added. What was replaced stays so.
func (r *Root) Undo() (err error) {
	for _, name := range slices.Backward(r.made) {
		err = errors.Join(err, r.Remove(name))
	}
	r.made = nil
	return err
}
