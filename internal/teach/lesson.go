package teach

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edged/internal/api"
	"edged/internal/dataset"
)

// lesson is what there is to learn.
type lesson struct {
	// classes are in the order of their names, and examples in that of their classes.
	classes  []api.TaughtClass
	examples []example
	// loose counts the photos that are in no class's folder.
	loose int
	// slips were examples, and have been left out.
	slips []api.Suspect
}

type example struct {
	path  string
	class int
	night bool
	// group is shared by the near-duplicates in a class. No other class has it.
	group int
}

const wantedLayout = "give it a folder of photos for each class, such as open and closed"

// findLesson lists the examples, and checks the limits before any photo is read.
func findLesson(dir string) (*lesson, error) {
	names, err := classFolders(dir)
	if err != nil {
		return nil, err
	}
	photos, err := dataset.Photos(dir)
	if err != nil {
		return nil, err
	}
	l := &lesson{}
	for _, name := range names {
		l.classes = append(l.classes, api.TaughtClass{Name: name})
	}
	for _, path := range photos {
		relative, _ := filepath.Rel(dir, path) // Photos has joined them.
		folder, _, _ := strings.Cut(relative, string(filepath.Separator))
		if class := slices.Index(names, folder); class >= 0 {
			l.examples = append(l.examples, example{path: path, class: class})
		} else {
			l.loose++
		}
	}
	l.count()
	if len(l.examples) > api.MaxExamples {
		return nil, fmt.Errorf("%s has %d examples, and the limit is %d: keep those that differ most", dir, len(l.examples), api.MaxExamples)
	}
	for _, class := range l.classes {
		if class.Examples < api.MinExamples {
			return nil, fmt.Errorf("the class %q has too few examples (%d): give it at least %d, and better %d",
				class.Name, class.Examples, api.MinExamples, advisedExamples)
		}
	}
	return l, nil
}

// classFolders includes the folders without photos, so that no class goes missing in silence.
func classFolders(dir string) (names []string, err error) {
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist: check the path", dir)
	case err == nil && !info.IsDir():
		return nil, fmt.Errorf("%s is not a folder: name one with a folder of photos for each class", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil && info.IsDir() && !api.IsSystemName(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	switch {
	case len(names) == 0:
		return nil, fmt.Errorf("%s has no classes: %s", dir, wantedLayout)
	case len(names) < api.MinClasses:
		return nil, fmt.Errorf("%s has only the class %q, and nothing to tell it from: %s", dir, names[0], wantedLayout)
	case len(names) > api.MaxClasses:
		return nil, fmt.Errorf("%s has %d classes, and the limit is %d: merge or remove some", dir, len(names), api.MaxClasses)
	}
	return names, checkNames(names)
}

// checkNames also refuses names that `edged eval` would take for one.
func checkNames(names []string) error {
	classes := dataset.NewClasses(names)
	for _, name := range names {
		if err := api.CheckClassName(name); err != nil {
			return err
		}
		if same, _ := classes.Of(dataset.Example{Class: name}); len(same) > 1 {
			return fmt.Errorf("the class names %q and %q are too alike: merge the folders, or rename one", names[same[0]], names[same[1]])
		}
	}
	return nil
}

// count brings the classes' counts up to date.
func (l *lesson) count() {
	for i, class := range l.classes {
		l.classes[i] = api.TaughtClass{Name: class.Name}
	}
	seen := map[int]bool{}
	for _, e := range l.examples {
		class := &l.classes[e.class]
		class.Examples++
		if e.night {
			class.Night++
		}
		if !seen[e.group] {
			class.Distinct++
		}
		seen[e.group] = true
	}
}

func (l *lesson) hasNight() bool {
	return slices.ContainsFunc(l.examples, func(e example) bool { return e.night })
}
