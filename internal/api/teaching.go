package api

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits of teaching.
const (
	MinClasses = 2
	MaxClasses = 32
	// MinExamples is for each class, and MaxExamples for all together.
	MinExamples = 3
	MaxExamples = 2000
	// MaxClassName counts characters. At four bytes each, they still fit into a file's name.
	MaxClassName = 60
)

// Teaching is the output of `edged teach --json`.
type Teaching struct {
	Classes []TaughtClass `json:"classes"`
	// Accuracy is the share of held-out examples that got their class, averaged over the classes.
	// If it cannot be measured, it and Confusion are absent, and Unmeasured says why.
	Accuracy   *float64 `json:"accuracy,omitempty"`
	Unmeasured string   `json:"unmeasured,omitempty"`
	// Confusion counts held-out examples. It has a row for each class that was given, and a column for each class
	// that was answered, then one for unknown.
	Confusion [][]int   `json:"confusion,omitempty"`
	Suspects  []Suspect `json:"suspects"`
	Warnings  []string  `json:"warnings"`
	// Depth is how many of the base's stages the model runs, and Size the side of its input in pixels.
	Depth int `json:"depth"`
	Size  int `json:"size"`
}

// TaughtClass counts a class's examples: all, the grey ones, and those that remain if near-duplicates count as one.
type TaughtClass struct {
	Name     string `json:"name"`
	Examples int    `json:"examples"`
	Night    int    `json:"night"`
	Distinct int    `json:"distinct"`
}

// Suspect is an example that looks mislabelled. Confidence is that of the likelier class.
type Suspect struct {
	Path       string  `json:"path"`
	Given      string  `json:"given"`
	Likelier   string  `json:"likelier"`
	Confidence float32 `json:"confidence"`
	// LeftOut says that it so plainly belongs to another class that it was neither taught nor counted.
	LeftOut bool `json:"left_out"`
}

// IsSystemName reports a name that file managers and archives leave behind, and that teaching passes over.
func IsSystemName(name string) bool {
	return strings.HasPrefix(name, ".") || name == "__MACOSX" || name == "@eaDir"
}

// CheckClassName refuses a name that could not serve as a label and as a folder's name, or be printed as it is.
func CheckClassName(name string) error {
	unprintable := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) }
	var fault string
	switch {
	case name == "":
		return errors.New("a class needs a name")
	case utf8.RuneCountInString(name) > MaxClassName:
		return fmt.Errorf("the class name %.20q… is over %d characters long: shorten it", name, MaxClassName)
	case strings.EqualFold(name, Unknown) || strings.EqualFold(name, Unavailable):
		fault = "is reserved for edged's own use"
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unprintable):
		fault = "has a character that cannot be printed"
	case strings.ContainsAny(name, `/\`):
		fault = "has a slash"
	case IsSystemName(name):
		fault = "is that of a hidden folder"
	case name != strings.TrimSpace(name):
		fault = "begins or ends with a space"
	default:
		return nil
	}
	return fmt.Errorf("the class name %q %s: choose another", name, fault)
}
