package weights

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

const small = "../testdata/small/"

func TestTheSmallestHalfPrecisionValuesSurvive(t *testing.T) {
	tensor, err := New("w", Float16, []int{2}, []byte{0x01, 0x00, 0xff, 0x83})
	require.NoError(t, err)
	values, err := tensor.Floats()
	require.NoError(t, err)
	assert.Equal(t, []float32{0x1p-24, -0x3ffp-24}, values)
}

func TestAFlippedBitIsNoticed(t *testing.T) {
	data := testkit.Read(t, small+"checkpoint.pth")
	set, err := Read(data)
	require.NoError(t, err)
	set["fc.1.weight"].data[0] ^= 1
	_, err = Read(data)
	assert.ErrorContains(t, err, "fails its checksum")
}

func TestACallInAPickleIsOnlyRecorded(t *testing.T) {
	result, err := unpickle([]byte("\x80\x02cbuiltins\nprint\nX\x02\x00\x00\x00hi\x85R."))
	require.NoError(t, err)
	assert.Equal(t, &object{class: "builtins.print", arguments: []any{"hi"}}, result.value)
}

func readAll(t *testing.T, tensors []Tensor, fileBytes int) {
	t.Helper()
	for _, tensor := range tensors {
		if values, err := tensor.Floats(); err == nil {
			require.Len(t, values, tensor.Len())
			require.LessOrEqual(t, len(values), fileBytes)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"expanded.pt", "whole.pt", "legacy.pt", "plain.safetensors"} {
		f.Add(testkit.Read(f, small+name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		set, _ := Read(data)
		for _, tensor := range set {
			readAll(t, []Tensor{tensor}, len(data))
		}
	})
}

// FuzzPickle gets past the archive's checksums.
func FuzzPickle(f *testing.F) {
	for _, name := range []string{"expanded.pt", "bfloat16.bin"} {
		data := testkit.Read(f, small+name)
		data = data[bytes.Index(data, []byte("ZZ\x80"))+2:]
		length, err := measurePickle(data)
		require.NoError(f, err)
		f.Add(data[:length])
	}
	storage := make([]byte, 1<<14)
	f.Fuzz(func(t *testing.T, data []byte) {
		if content, err := unpickle(data); err == nil {
			tensors, _ := readStateDict(content.value, func(string) []byte { return storage })
			readAll(t, tensors, len(storage))
		}
	})
}
