package dataset

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// tableName is the table that a folder of photos may hold in place of a folder per class.
const tableName = "labels.tsv"

// Example is a photo and its class, as the data set writes it. Class is empty if it names none.
type Example struct{ Path, Class string }

// Examples reads a table of file and class, a folder that holds labels.tsv, or a folder per class.
func Examples(path string) ([]Example, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && !IsPhoto(path) {
		return readTable(path)
	}
	if _, err := os.Stat(filepath.Join(path, tableName)); err == nil {
		return readTable(filepath.Join(path, tableName))
	}
	photos, err := Photos(path)
	examples := make([]Example, len(photos))
	for i, photo := range photos {
		examples[i].Path = photo
		relative, _ := filepath.Rel(path, photo) // Photos has joined them.
		if class, _, inFolder := strings.Cut(relative, string(filepath.Separator)); inFolder {
			examples[i].Class = class
		}
	}
	return examples, err
}

// Classes matches a data set's classes to a model's labels.
type Classes struct {
	// FirstIndex is the label that the index 0 stands for.
	FirstIndex int

	byName map[string][]int
	count  int
}

// NewClasses indexes a model's labels.
func NewClasses(labels []string) Classes {
	c := Classes{byName: map[string][]int{}, count: len(labels)}
	for index, label := range labels {
		c.byName[fold(label)] = append(c.byName[fold(label)], index)
	}
	// "tench, Tinca tinca" is also "tench", unless that is a label of its own.
	whole := maps.Clone(c.byName)
	for index, label := range labels {
		if first, _, several := strings.Cut(label, ","); several && whole[fold(first)] == nil {
			c.byName[fold(first)] = append(c.byName[fold(first)], index)
		}
	}
	return c
}

// fold makes tiger_cat and "Tiger cat" equal.
func fold(name string) string {
	return strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(name, "_", " "))), " ")
}

// Of returns the indices that count as right for an example. Its class is a label, or else an index from 0.
// There are several if labels repeat, as ImageNet's "crane" does.
func (c Classes) Of(example Example) ([]int, error) {
	if example.Class == "" {
		return nil, fmt.Errorf("%s has no class: put it in a folder named after one, or list it in %s", example.Path, tableName)
	}
	if indices, found := c.byName[fold(example.Class)]; found {
		return indices, nil
	}
	if index, err := strconv.Atoi(example.Class); err == nil && index >= 0 && index < c.count-c.FirstIndex {
		return []int{c.FirstIndex + index}, nil
	}
	return nil, fmt.Errorf("the class %q of %s is not the model's: use one of its labels, or an index from 0 to %d",
		example.Class, example.Path, c.count-c.FirstIndex-1)
}
