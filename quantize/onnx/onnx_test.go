package onnx

import (
	"bytes"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
	"edged/models"
)

const small = "../testdata/small/"

func read(data []byte) (*models.Graph, error) {
	model, err := Open(data)
	if err != nil {
		return nil, err
	}
	return model.Graph(min(model.Height, 64), min(model.Width, 64), func(string) ([]byte, error) { return nil, fs.ErrNotExist })
}

func TestWhatIsNotSupportedIsNamed(t *testing.T) {
	for _, c := range []struct{ file, from, to, want string }{
		{"mixed.onnx", "\x05group\x18\x01", "\x05group\x18\x02", "stem/conv/Conv: edged does not support grouped"},
		{"mixed.onnx", "dilations@\x01", "dilations@\x02", "does not support dilation"},
		{"mixed.onnx", "strides@\x02", "strides@\x01", "the strides [1 2]"},
		{"mixed.onnx", "\x04Relu", "\x04Tanh", "does not support: Tanh"},
		{"mixed.onnx", "\x0b0.head.bias", "\x0b0.head.gone", "tensor 0.head.bias has no place"},
		{"padded.onnx", "\x08constant", "\x08wrapping", "pads only with zeros"},
		{"bottleneck.onnx", "bottleneck.onnx.data", "../bottleneck.onnx.d", "outside the model's folder"},
	} {
		_, err := read(bytes.Replace(testkit.Read(t, small+c.file), []byte(c.from), []byte(c.to), 1))
		assert.ErrorContains(t, err, c.want)
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"mixed.onnx", "padded.onnx", "padded-dynamo.onnx"} {
		f.Add(testkit.Read(f, small+name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if g, err := read(data); err == nil {
			_, err = g.Encode()
			require.NoError(t, err)
		}
	})
}
