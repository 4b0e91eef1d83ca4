// Package infer runs models on LiteRT, picks and checks the accelerator, and turns pictures into ranked labels.
package infer

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"edged/models"
)

const (
	// maxSide bounds a model's input, and with it every crop.
	maxSide   = 2048
	maxValues = 1 << 28
)

// ErrBadModel marks a file that is missing, or is no model that edged can run.
var ErrBadModel = errors.New("cannot use the model")

// Model is a checked .tflite file, ready to be started on an accelerator.
type Model struct {
	// Graph has no operations if edged did not write the file. Its input has the shape of the RGB picture to feed.
	*models.Graph
	Outline models.Outline
	// Name is the file's name without its extension.
	Name string
	// RangeFrom and LabelsFrom say where the card of someone else's model comes from, as far as it is known.
	RangeFrom, LabelsFrom string

	layout layout
	data   []byte
	mapped bool
}

// Open is Examine for a model that is to be run, so its input range must be known.
func Open(path string, hints Hints) (*Model, error) {
	m, err := Examine(path, hints)
	if err == nil && !m.HasRange() {
		m.Close()
		return nil, badModel(path, ErrNoRange)
	}
	return m, err
}

// Examine maps a model file into memory. Close it after everything that was started from it.
func Examine(path string, hints Hints) (*Model, error) {
	data, err := mapFile(path)
	if err != nil {
		return nil, badModel(path, err)
	}
	m, err := Parse(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), data)
	if err == nil {
		err = m.describe(hints)
	}
	if err != nil {
		_ = unix.Munmap(data)
		return nil, badModel(path, err)
	}
	// Operations that no delegate takes read the weights at each run, by when the file may have been overwritten.
	if m.mapped = true; !m.Outline.Own {
		m.detach()
	}
	makeSafe(m.Card.Labels)
	return m, nil
}

func badModel(path string, err error) error { return fmt.Errorf("%w %s: %w", ErrBadModel, path, err) }

// detach takes a copy, and lets go of the file.
func (m *Model) detach() {
	copied := bytes.Clone(m.data)
	m.Close()
	m.data, m.mapped, m.Ops = copied, false, nil
}

// Bytes returns the file's content.
func (m *Model) Bytes() []byte { return m.data }

// HasRange reports whether it is known how the model wants its pictures scaled.
func (m *Model) HasRange() bool { return m.Outline.Own || m.RangeFrom != "" }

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
	outline, err := models.ReadOutline(data)
	if err != nil {
		return nil, err
	}
	if !outline.Own {
		return parseForeign(name, data, outline)
	}
	g, err := models.Decode(data)
	if err != nil {
		return nil, err
	}
	m := &Model{Graph: g, Outline: outline, Name: name, data: data}
	return m, m.checkEnds()
}

func (m *Model) checkEnds() error {
	shape := m.Input.Shape
	if len(shape) != 4 || shape[0] != 1 || shape[3] != 3 || min(shape[1], shape[2]) < 1 || max(shape[1], shape[2]) > maxSide {
		return fmt.Errorf("its input has the shape %v, not that of one picture up to %d pixels a side", m.Outline.Inputs[0].Shape, maxSide)
	}
	for _, t := range append([]*models.Tensor{m.Input}, m.Outputs...) {
		if t.Type != models.Float32 && (t.Type != models.Int8 && t.Type != models.UInt8 || len(t.Scales) != 1 || !(t.Scales[0] > 0)) {
			return fmt.Errorf("its tensor %q is neither float32, nor int8 or uint8 with one scale", t.Name)
		}
		if t.Len() < 1 || t.Len() > maxValues {
			return fmt.Errorf("its tensor %q has the shape %v, which is empty or over the limit of %d values", t.Name, t.Shape, maxValues)
		}
	}
	return nil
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
