package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClassNames(t *testing.T) {
	for _, name := range []string{"open", "half open", "開", "نیمه\u200cباز", "<b>&", "1.5", "unknown car", strings.Repeat("🚗", MaxClassName)} {
		assert.NoError(t, CheckClassName(name))
	}
	for want, names := range map[string][]string{
		"needs a name":      {""},
		"characters long":   {strings.Repeat("a", MaxClassName+1)},
		"reserved":          {"unknown", "UNAVAILABLE"},
		"cannot be printed": {"a\nb", "a\x00", "\x1b[2J", "a\u202eb", "a\u2028b", "\xff"},
		"slash":             {"a/b", `a\b`, "../a"},
		"hidden":            {".", "..", ".a", "__MACOSX"},
		"space":             {" ", "unknown ", "\u00a0a"},
	} {
		for _, name := range names {
			assert.ErrorContains(t, CheckClassName(name), want, "%q", name)
		}
	}
}
