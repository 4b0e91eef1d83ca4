package dataset

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"edged/internal/api"
	"edged/internal/text"
)

// jsonStart tells JSON, and what Python prints in its place, from a list whose first name begins with a bracket.
var jsonStart = regexp.MustCompile(`^\s*(\{|\[\s*["'])`)

// Labels reads class names in the order of a model's outputs, from a list with one on each line, from JSON,
// or from a training folder.
func Labels(path string) ([]string, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return folderLabels(path)
	}
	content, err := text.ReadFile(path, maxListBytes)
	if err != nil {
		return nil, err
	}
	var labels []string
	if jsonStart.MatchString(content) || strings.EqualFold(filepath.Ext(path), ".json") {
		labels, err = jsonLabels([]byte(content))
	} else {
		labels, err = List(content)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return labels, checkLabels(path, labels)
}

// folderLabels sorts the folders as torchvision's ImageFolder does: by code point, so Z before a, and 10 before 2.
func folderLabels(dir string) (labels []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		// ImageFolder counts hidden folders, such as .ipynb_checkpoints, so they have had an output.
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil && info.IsDir() {
			labels = append(labels, entry.Name())
		}
	}
	return labels, checkLabels(dir, labels)
}

// jsonLabels reads a list of names, {"name": index} as in class_to_idx, or {"index": "name"}.
func jsonLabels(data []byte) ([]string, error) {
	var list []string
	if json.Unmarshal(data, &list) == nil {
		return list, nil
	}
	var indices map[string]int
	if json.Unmarshal(data, &indices) == nil {
		names := map[string]string{}
		for name, index := range indices {
			names[strconv.Itoa(index)] = name
		}
		return inOrder(names, len(indices))
	}
	var names map[string]string
	if err := json.Unmarshal(data, &names); err != nil {
		return nil, fmt.Errorf(`not JSON such as {"closed": 0, "open": 1} (%w): write it with json.dump(dataset.class_to_idx, file)`, err)
	}
	return inOrder(names, len(names))
}

func inOrder(names map[string]string, count int) ([]string, error) {
	labels := make([]string, count)
	for i := range labels {
		var found bool
		if labels[i], found = names[strconv.Itoa(i)]; !found {
			return nil, fmt.Errorf("no class has the index %d: number the %d classes from 0, each once", i, count)
		}
	}
	return labels, nil
}

func checkLabels(where string, labels []string) error {
	if len(labels) == 0 {
		return fmt.Errorf("%s is empty: give one class name on each line, or a folder for each class", where)
	}
	for _, label := range labels {
		if text.Printable(label) != label {
			return fmt.Errorf("%s: %q has a tab or a character that is not text: write one name on each line, and save the file as UTF-8", where, label)
		}
		if label == api.Unknown || label == api.Unavailable || strings.TrimSpace(label) == "" {
			return fmt.Errorf("%s: %q would pass for the lack of a label: rename it", where, label)
		}
	}
	return nil
}
