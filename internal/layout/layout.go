// Package layout says where edged's parts lie. A checkout and an installation have the same shape.
package layout

import (
	"os"
	"path/filepath"
)

// Prefix is the folder that holds bin, lib and share.
type Prefix string

// OfProgram returns the prefix of the running program.
func OfProgram() (Prefix, error) {
	program, err := os.Executable()
	return Prefix(filepath.Dir(filepath.Dir(program))), err
}

// Worker is the camera worker.
func (p Prefix) Worker() string { return filepath.Join(string(p), "bin", "edged-camera") }

// Runtime is the folder of LiteRT's libraries.
func (p Prefix) Runtime() string { return filepath.Join(string(p), "lib", "edged") }

// Model is the default model.
func (p Prefix) Model() string { return filepath.Join(string(p), "share", "edged", "resnet18.tflite") }
