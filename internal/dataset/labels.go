package dataset

import (
	"fmt"
	"strings"

	"edged/internal/api"
	"edged/internal/text"
)

const maxLabelsBytes = 16 << 20

// Labels reads a list of class names, one on each line, in the order of a model's outputs.
func Labels(path string) (labels []string, err error) {
	content, err := text.ReadFile(path, maxLabelsBytes)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(content, "\n") {
		label := strings.TrimSpace(line)
		for _, quote := range []string{`"`, "'"} {
			if len(label) > 2 && strings.HasPrefix(label, quote) && strings.HasSuffix(label, quote) {
				label = strings.ReplaceAll(label[1:len(label)-1], quote+quote, quote)
			}
		}
		if text.Printable(label) != label {
			return nil, fmt.Errorf("%s, line %d: %q has a tab or a character that is not text: write one name on each line, and save the file as UTF-8", path, i+1, label)
		}
		if label == api.Unknown || label == api.Unavailable {
			return nil, fmt.Errorf("%s, line %d: %s would pass for the lack of a label: rename it", path, i+1, label)
		}
		if label != "" {
			labels = append(labels, label)
		}
	}
	if labels == nil {
		return nil, fmt.Errorf("%s is empty: write one class name on each line", path)
	}
	return labels, nil
}
