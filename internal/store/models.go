package store

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	historyVersion = 1
	// maxHistory is how many models a zone can go back.
	maxHistory = 5
)

// Each model that edged stores has a folder of its own, so that its file keeps its name.
var storedFolder = regexp.MustCompile(`^stored-[a-z2-7]{10}$`)

// NewModel makes a folder for a model, and returns what a zone would call the file in it.
func (d Dir) NewModel(name string) (model string, err error) {
	folder := filepath.Join("models", "stored-"+strings.ToLower(rand.Text()[:10]))
	return filepath.Join(folder, name+".tflite"), makeFolder(filepath.Join(string(d), folder))
}

// History has the models that each zone had before, the latest last. An empty one is the default model.
type History struct {
	Version int                 `json:"version"`
	Zones   map[string][]string `json:"zones"`
	// Latest has the model that each was last given, which so outlasts the zone's being taken out of the file for a while.
	Latest map[string]string `json:"latest"`
}

func (d Dir) historyFile() string { return filepath.Join(string(d), "models", "history.json") }

// ReadHistory returns an empty one if there is none.
func (d Dir) ReadHistory() (History, error) {
	h := History{Version: historyVersion, Zones: map[string][]string{}, Latest: map[string]string{}}
	data, err := os.ReadFile(d.historyFile())
	if errors.Is(err, fs.ErrNotExist) {
		return h, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &h)
	}
	if err != nil || h.Version != historyVersion || h.Zones == nil || h.Latest == nil {
		return h, fmt.Errorf("%s is unreadable, or from a later edged: delete it to forget the earlier models", d.historyFile())
	}
	return h, nil
}

// WriteHistory forgets the oldest models.
func (d Dir) WriteHistory(h History) error {
	for zone, models := range h.Zones {
		h.Zones[zone] = models[max(0, len(models)-maxHistory):]
	}
	data, _ := json.Marshal(h) // It holds only text.
	return WriteFile(d.historyFile(), data)
}

// PruneModels deletes the stored models that neither the zones' file nor the history mentions, nor keep.
// A mention in a comment counts.
func (d Dir) PruneModels(keep ...string) {
	zones, err := d.readZonesFile()
	history, historyErr := d.ReadHistory()
	if err != nil || historyErr != nil {
		return
	}
	mentions := fmt.Sprint(zones, history, keep)
	folders, _ := os.ReadDir(filepath.Dir(d.historyFile())) // What is left is tried again the next time.
	for _, folder := range slices.DeleteFunc(folders, func(f os.DirEntry) bool { return !storedFolder.MatchString(f.Name()) }) {
		if !strings.Contains(mentions, folder.Name()) {
			_ = os.RemoveAll(filepath.Join(filepath.Dir(d.historyFile()), folder.Name()))
		}
	}
}
