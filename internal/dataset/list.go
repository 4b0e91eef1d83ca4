package dataset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"edged/internal/text"
)

const maxListBytes = 16 << 20

// ReadList reads a file as List does.
func ReadList(path string) ([]string, error) {
	content, err := text.ReadFile(path, maxListBytes)
	if err != nil {
		return nil, err
	}
	names, err := List(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return names, nil
}

var numbered = regexp.MustCompile(`^(\d+)(?:\s*[:,;]\s*|\s+)(\S.*)$`)

// List reads class names, one on each line. If all lines begin with their index, as in "0 open", they are sorted by it.
func List(content string) ([]string, error) {
	var names []string
	var lines []int
	for i, line := range strings.Split(content, "\n") {
		if name := unquote(strings.TrimSpace(line)); name != "" {
			names, lines = append(names, name), append(lines, i+1)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("the list is empty: write one class name on each line")
	}
	byIndex, from := make([]string, len(names)), slices.Clone(lines)
	for i, name := range names {
		if match := numbered.FindStringSubmatch(name); match != nil {
			if index, err := strconv.Atoi(match[1]); err == nil && index < len(names) {
				byIndex[index], from[index] = unquote(match[2]), lines[i]
			}
		}
	}
	if !slices.Contains(byIndex, "") {
		names, lines = byIndex, from
	}
	for i, name := range names {
		if text.Printable(name) != name {
			return nil, fmt.Errorf("line %d: %q has a tab or a character that is not text: write one name on each line, and save the file as UTF-8", lines[i], name)
		}
	}
	return names, nil
}

func unquote(name string) string {
	for _, quote := range []string{`"`, "'"} {
		if len(name) > 2 && strings.HasPrefix(name, quote) && strings.HasSuffix(name, quote) {
			return strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
		}
	}
	return name
}
