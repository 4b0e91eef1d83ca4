package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"edged/internal/api"
	"edged/internal/dataset"
)

// examplesFormat is the content of the file examples/.format.
const examplesFormat = "1\n"

// Examples is a zone's folder, with a folder of photos for each class, as `edged teach` reads it.
type Examples string

// Examples returns a zone's folder. The zone must exist, which vouches for its name.
func (d Dir) Examples(id api.ZoneID) Examples {
	return Examples(filepath.Join(string(d), "examples", id.Camera, id.Zone))
}

// Classes lists the folders, with the photos that lie directly in them.
func (e Examples) Classes() ([]api.Class, error) {
	classes := []api.Class{}
	folders, err := os.ReadDir(string(e))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, folder := range folders {
		if !folder.IsDir() || api.CheckClassName(folder.Name()) != nil {
			continue
		}
		files, err := os.ReadDir(filepath.Join(string(e), folder.Name()))
		if err != nil {
			return nil, err
		}
		class := api.Class{Name: folder.Name(), Examples: []string{}}
		for _, file := range files {
			if isExampleName(file.Name()) {
				class.Examples = append(class.Examples, file.Name())
			}
		}
		classes = append(classes, class)
	}
	return classes, nil
}

func isExampleName(name string) bool {
	return name == filepath.Base(name) && !api.IsSystemName(name) && dataset.IsPhoto(name)
}

// folder returns the path of a class that exists.
func (e Examples) folder(class string) (string, error) {
	path := filepath.Join(string(e), class)
	if err := api.CheckClassName(class); err != nil {
		return "", api.Mark(api.ErrInvalid, err)
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", api.Mark(api.ErrNotFound, fmt.Errorf("there is no class %q", class))
	}
	return path, nil
}

// Path returns the file of an example that exists.
func (e Examples) Path(class, example string) (string, error) {
	folder, err := e.folder(class)
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, example)
	if _, err := os.Stat(path); !isExampleName(example) || err != nil {
		return "", api.Mark(api.ErrNotFound, fmt.Errorf("the class %q has no example %q", class, example))
	}
	return path, nil
}

// checkNewClass takes names that differ only in case for the same. old may become the new one.
func (e Examples) checkNewClass(name, old string) error {
	if err := api.CheckClassName(name); err != nil {
		return api.Mark(api.ErrInvalid, err)
	}
	classes, err := e.Classes()
	classes = slices.DeleteFunc(classes, func(c api.Class) bool { return c.Name == old })
	switch {
	case slices.ContainsFunc(classes, func(c api.Class) bool { return strings.EqualFold(c.Name, name) }):
		return api.Mark(api.ErrConflict, fmt.Errorf("there is a class %q already", name))
	case len(classes) >= api.MaxClasses:
		return api.Mark(api.ErrConflict, fmt.Errorf("a zone may have up to %d classes", api.MaxClasses))
	}
	return err
}

// AddClass makes an empty class.
func (e Examples) AddClass(name string) error {
	if err := e.checkNewClass(name, ""); err != nil {
		return err
	}
	if format := filepath.Join(string(e), "..", "..", ".format"); !exists(format) {
		if err := WriteFile(format, []byte(examplesFormat)); err != nil {
			return err
		}
	}
	return makeFolder(filepath.Join(string(e), name))
}

// RenameClass keeps its examples.
func (e Examples) RenameClass(class, name string) error {
	folder, err := e.folder(class)
	if err == nil {
		err = e.checkNewClass(name, class)
	}
	if err != nil || name == class {
		return err
	}
	return move(folder, filepath.Join(string(e), name))
}

// RemoveClass removes its examples too.
func (e Examples) RemoveClass(class string) error {
	folder, err := e.folder(class)
	if err != nil {
		return err
	}
	return remove(folder)
}

// Add stores a JPEG picture, and returns its file's name.
func (e Examples) Add(class string, jpeg []byte) (string, error) {
	folder, err := e.folder(class)
	if err != nil {
		return "", err
	}
	classes, err := e.Classes()
	if err != nil {
		return "", err
	}
	count := 0
	for _, c := range classes {
		count += len(c.Examples)
	}
	if count >= api.MaxExamples {
		return "", api.Mark(api.ErrConflict, fmt.Errorf("a zone may have up to %d examples: delete some", api.MaxExamples))
	}
	name := fmt.Sprintf("%s-%s.jpg", time.Now().UTC().Format("20060102-150405.000"), strings.ToLower(rand.Text()[:6]))
	return name, WriteFile(filepath.Join(folder, name), jpeg)
}

// Move gives an example another class.
func (e Examples) Move(class, example, to string) error {
	path, err := e.Path(class, example)
	folder, toErr := e.folder(to)
	if err = errors.Join(err, toErr); err != nil || to == class {
		return err
	}
	return move(path, filepath.Join(folder, example))
}

// Remove deletes an example.
func (e Examples) Remove(class, example string) error {
	path, err := e.Path(class, example)
	if err != nil {
		return err
	}
	return remove(path)
}

// RemoveAll deletes every class.
func (e Examples) RemoveAll() error {
	if !exists(string(e)) {
		return nil
	}
	return remove(string(e))
}

// CanMoveTo fails if both have examples, such as those of a zone that was taken out of the file by hand.
func (e Examples) CanMoveTo(other Examples) error {
	if e != other && exists(string(e)) && exists(string(other)) {
		return api.Mark(api.ErrConflict, fmt.Errorf("an earlier zone of that name has left examples in %s: choose another name, or remove them", other))
	}
	return nil
}

// MoveTo follows a zone that was renamed.
func (e Examples) MoveTo(other Examples) error {
	if e == other || !exists(string(e)) {
		return nil
	}
	return move(string(e), string(other))
}
