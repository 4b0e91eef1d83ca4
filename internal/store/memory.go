package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"edged/internal/wake"
	"edged/publish"
)

const (
	memoryVersion = 1
	retrySave     = 10 * time.Second
)

// DeviceDir returns the folder for what one device remembers. A clone of its card has other hardware, or was given
// another name, and so neither sends the original's events nor clears its topics.
func (d Dir) DeviceDir(topics publish.Topics, hardware string) string {
	sum := sha256.Sum256([]byte(topics.Prefix + " " + hardware))
	return filepath.Join(string(d), "devices", fmt.Sprintf("%s.%x", topics.Device, sum[:4]))
}

// OtherDevices lists the folders beside a device's, if that is yet to be made.
func OtherDevices(deviceDir string) (others []string) {
	if _, err := os.Stat(deviceDir); err == nil {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Dir(deviceDir)) // There are none on a new card.
	for _, entry := range entries {
		others = append(others, filepath.Join(filepath.Dir(deviceDir), entry.Name()))
	}
	return others
}

// Remembered is what outlasts a restart, besides events.
type Remembered struct {
	Version int `json:"version"`
	// Paused has the names of cameras.
	Paused    []string          `json:"paused"`
	Announced publish.Announced `json:"announced"`
}

// Memory keeps a Remembered in a file. Only Run waits for the disk.
type Memory struct {
	path    string
	changed chan struct{}
	saved   []byte

	mu      sync.Mutex
	value   Remembered
	failure error
}

// OpenMemory starts afresh if the file cannot be read.
func OpenMemory(deviceDir string, log *slog.Logger) *Memory {
	m := &Memory{path: filepath.Join(deviceDir, "memory.json"), changed: make(chan struct{}, 1)}
	var err error
	if m.saved, err = os.ReadFile(m.path); err == nil {
		err = json.Unmarshal(m.saved, &m.value)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		log.Error("which cameras were paused is forgotten", "file", m.path, "cause", err)
	}
	m.value.Version = memoryVersion
	return m
}

// Get returns the value, which must not be changed.
func (m *Memory) Get() Remembered {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.value
}

// Update replaces fields of the value.
func (m *Memory) Update(change func(*Remembered)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.value)
	wake.Up(m.changed)
}

// Problems says if the last change could not be saved.
func (m *Memory) Problems() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure == nil {
		return nil
	}
	return []string{"a pause will not outlast a restart, as " + m.failure.Error()}
}

// Run saves each change, until ctx ends.
func (m *Memory) Run(ctx context.Context) {
	for ctx.Err() == nil {
		var again <-chan time.Time
		if m.save() != nil {
			again = time.After(retrySave)
		}
		select {
		case <-m.changed:
		case <-again:
		case <-ctx.Done():
		}
	}
	_ = m.save() // Nobody is left to tell.
}

func (m *Memory) save() (err error) {
	data, _ := json.Marshal(m.Get()) // It holds only text.
	if !bytes.Equal(data, m.saved) {
		if err = WriteFile(m.path, data); err == nil {
			m.saved = data
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = err
	return err
}
