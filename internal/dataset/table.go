package dataset

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"edged/internal/text"
)

const maxTableBytes = 256 << 20

// A table's separator is the one that follows its first photo, or else comes before it.
var (
	photoEnd       = `(?:` + strings.ReplaceAll(strings.Join(photoExtensions, "|"), ".", `\.`) + `)"? *`
	firstSeparator = regexp.MustCompile(`(?im)` + photoEnd + `([\t,;|])|([\t,;|])[^\t,;|\n]*` + photoEnd + `$`)
)

// readTable reads rows that begin with a photo, relative to the table, and its class, or hold just those two.
// It passes over empty rows, and any title or header above the first photo.
func readTable(path string) ([]Example, error) {
	content, err := text.ReadFile(path, maxTableBytes)
	if err != nil {
		return nil, err
	}
	const form = "each row must begin with a photo's file name and its class, apart by a tab, comma or semicolon"
	separator := firstSeparator.FindStringSubmatch(content)
	if separator == nil {
		return nil, fmt.Errorf("%s lists no photos: %s", path, form)
	}
	rows := csv.NewReader(strings.NewReader(content))
	rows.Comma, rows.FieldsPerRecord, rows.LazyQuotes = rune((separator[1] + separator[2])[0]), -1, true
	rows.TrimLeadingSpace = rows.Comma != '\t'

	var examples []Example
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) && len(examples) > 0 {
			return examples, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s (%w)", path, form, err)
		}
		file, class := fileAndClass(row)
		switch line, _ := rows.FieldPos(0); {
		case file+class == "", len(examples) == 0 && !IsPhoto(file):
			continue
		case !IsPhoto(file) || class == "":
			return nil, fmt.Errorf("%s, line %d: %s", path, line, form)
		case !filepath.IsAbs(file):
			file = filepath.Join(filepath.Dir(path), file)
		}
		examples = append(examples, Example{Path: file, Class: class})
	}
}

func fileAndClass(row []string) (file, class string) {
	if len(row) == 1 {
		return strings.TrimSpace(row[0]), ""
	}
	file, class = strings.TrimSpace(row[0]), strings.TrimSpace(row[1])
	if len(row) == 2 && IsPhoto(class) && !IsPhoto(file) {
		return class, file
	}
	return file, class
}
