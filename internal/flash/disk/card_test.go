package disk

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

type noBar struct{ io.Writer }

func (noBar) Close() error { return nil }

func TestACardThatLosesDataIsFoundOutAndDoesNotLookWhole(t *testing.T) {
	open := func(fill byte, size int) *os.File {
		file, err := os.OpenFile(testkit.Write(t, "disk", bytes.Repeat([]byte{fill}, size)), os.O_RDWR, 0)
		require.NoError(t, err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	image, card, faulty := open(1, 6*mebibyte+sector), &Card{open(2, 8*mebibyte), device{Size: 8 * mebibyte}}, true
	progress := func(what string, _ int64) io.WriteCloser {
		if what == "Verifying" && faulty {
			require.NoError(t, card.writeAt([]byte{3}, 6*mebibyte+1))
		}
		return noBar{io.Discard}
	}
	require.ErrorContains(t, card.Burn(t.Context(), open(1, 9*mebibyte), progress), "larger card")
	assert.Equal(t, 8*mebibyte, bytes.Count(testkit.Read(t, card.Name()), []byte{2}))

	require.ErrorContains(t, card.Burn(t.Context(), image, progress), "other data")
	assert.Equal(t, make([]byte, sector), testkit.Read(t, card.Name())[:sector])

	faulty = false
	require.NoError(t, card.Burn(t.Context(), image, progress))
	assert.True(t, bytes.HasPrefix(testkit.Read(t, card.Name()), testkit.Read(t, image.Name())))
}
