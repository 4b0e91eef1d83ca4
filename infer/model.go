// Package infer runs models on LiteRT, picks and checks the accelerator, and turns pictures into ranked labels.
package infer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"edged/models"
)

// maxSide bounds a model's input, and with it every crop.
const maxSide = 2048

// ErrBadModel marks a file that is missing, or is no model that edged can run.
var ErrBadModel = errors.New("cannot use the model")

// Model is a checked .tflite file, ready to be started on an accelerator.
type Model struct {
	*models.Graph
	// Name is the file's name without its extension.
	Name string

	data   []byte
	mapped bool
}

// Open maps a model file into memory. Close it after everything that was started from it.
func Open(path string) (*Model, error) {
	data, err := mapFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", ErrBadModel, path, err)
	}
	m, err := Parse(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), data)
	if err != nil {
		_ = unix.Munmap(data)
		return nil, fmt.Errorf("%w %s: %w", ErrBadModel, path, err)
	}
	m.mapped = true
	return m, nil
}

func mapFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("no such file; check the path, or make one with `make model` or `edged quantize`")
	}
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, errors.New("empty or not a file; make a .tflite model with `edged quantize`")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
}

// Parse reads a model from the bytes of a .tflite file, which must stay unchanged.
func Parse(name string, data []byte) (*Model, error) {
	g, err := models.Decode(data)
	if err != nil {
		return nil, err
	}
	shape := g.Input.Shape
	if len(shape) != 4 || shape[0] != 1 || shape[3] != 3 || min(shape[1], shape[2]) < 1 || max(shape[1], shape[2]) > maxSide {
		return nil, fmt.Errorf("its input has the shape %v, not that of one RGB picture up to %d pixels a side", shape, maxSide)
	}
	for _, t := range append([]*models.Tensor{g.Input}, g.Outputs...) {
		if t.Type != models.Float32 && (t.Type != models.Int8 || len(t.Scales) != 1) {
			return nil, fmt.Errorf("its tensor %q is neither float32 nor int8 with one scale", t.Name)
		}
	}
	return &Model{Graph: g, Name: name, data: data}, nil
}

// dropPages frees the memory that holds the file, once a delegate has made its own copy of the weights.
func (m *Model) dropPages() {
	if m.mapped {
		_ = unix.Madvise(m.data, unix.MADV_DONTNEED) // Only advice: the pages come back when read.
	}
}

// Close unmaps the file.
func (m *Model) Close() {
	if m.mapped {
		_ = unix.Munmap(m.data) // Fails only for a range that was never mapped.
	}
}
