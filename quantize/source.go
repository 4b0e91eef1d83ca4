package quantize

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"edged/quantize/hub"
)

// usualNames are those of the weights in a model's folder or on the hub, best first.
var usualNames = []string{"model.safetensors", "pytorch_model.bin", "model.onnx"}

// IsWeights reports whether a file's name is that of full-precision weights.
func IsWeights(name string) bool {
	return slices.Contains([]string{".safetensors", ".pth", ".pt", ".bin", ".ckpt", ".th", ".onnx"}, strings.ToLower(filepath.Ext(name)))
}

// source is a file of weights, and the files beside it.
type source struct {
	// origin names it without revealing a local path.
	origin  string
	weights string
	// beside returns the path of another file. Its error is fs.ErrNotExist or hub.ErrAbsent if there is none.
	beside func(name string) (string, error)
	mapped map[string][]byte
}

func locate(ctx context.Context, location string, client hub.Client) (*source, error) {
	s := &source{origin: location, weights: location, mapped: map[string][]byte{}}
	info, err := os.Stat(location)
	if err != nil && hub.IsName(location) && !IsWeights(location) {
		s.beside = func(name string) (string, error) { return client.Fetch(ctx, location, name) }
		s.weights, err = client.Fetch(ctx, location, usualNames...)
		return s, err
	}
	if err != nil {
		return nil, fmt.Errorf("%w: give a .safetensors, .pth or .onnx file, its folder, or a hub name such as timm/resnet18.a1_in1k", errors.Unwrap(err))
	}
	if s.origin = info.Name(); info.IsDir() {
		if s.weights, err = weightsIn(location); err != nil {
			return nil, err
		}
	}
	s.beside = func(name string) (string, error) {
		path := filepath.Join(filepath.Dir(s.weights), name)
		_, err := os.Stat(path)
		return path, err
	}
	return s, nil
}

func weightsIn(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	var names []string
	for _, entry := range entries {
		if IsWeights(entry.Name()) && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	for _, name := range usualNames {
		if slices.Contains(names, name) {
			names = []string{name}
		}
	}
	if len(names) != 1 {
		return "", fmt.Errorf("the folder holds %d files of weights %v: name the file", len(names), names)
	}
	return filepath.Join(dir, names[0]), nil
}

func isAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, hub.ErrAbsent) }

// open maps a file into memory until close, so that only what is used of it is read.
func (s *source) open(path string) ([]byte, error) {
	if data, found := s.mapped[path]; found {
		return data, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, fmt.Errorf("%s is empty or not a file: download it again", filepath.Base(path))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	s.mapped[path] = data
	if strings.HasPrefix(string(data[:min(len(data), 64)]), "version https://git-lfs") {
		return nil, fmt.Errorf("%s is a Git LFS pointer, not the weights: run `git lfs pull` in its folder", filepath.Base(path))
	}
	return data, nil
}

func (s *source) openBeside(name string) ([]byte, error) {
	path, err := s.beside(name)
	if err != nil {
		return nil, err
	}
	return s.open(path)
}

func (s *source) close() {
	for _, data := range s.mapped {
		_ = unix.Munmap(data) // Fails only for a range that was never mapped.
	}
}
