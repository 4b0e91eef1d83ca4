// Package text reads what people have typed, and makes their text safe to show.
package text

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads UTF-8, or what a byte-order mark announces, and ends every line with \n.
func Decode(data []byte) string {
	decoded, _, _ := transform.Bytes(encoding.BOMOverride(transform.Nop), data) // These decoders replace what is invalid.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
}

// ReadFile decodes a file of at most limit bytes.
func ReadFile(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return "", fmt.Errorf("%s is over the limit of %d KiB", path, limit>>10)
	}
	return Decode(data), err
}

// Printable replaces the characters that would steer a terminal.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// Nearest returns the known word that is most like the typed one.
func Nearest(typed string, known []string) string {
	distance := func(word string) int {
		return levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(word))
	}
	return slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
}
