package infer

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"

	tiny "edged/internal/testkit/colours"
)

func FuzzParse(f *testing.F) {
	own := tiny.Model(f)
	f.Add(own)
	f.Add(bytes.Replace(own, []byte("edged"), []byte("other"), 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := Parse("fuzz", data); err == nil && m.describe(Hints{}) == nil && !m.Outline.Own {
			assert.NoError(t, m.checkOutputs())
		}
	})
}
