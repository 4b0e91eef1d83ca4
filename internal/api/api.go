// Package api has the JSON types and the names that MQTT, the HTTP API and the command line share.
package api

import (
	"encoding/json"
	"regexp"
	"time"
)

// Payloads of the status topics.
const (
	Online  = "online"
	Offline = "offline"
	Paused  = "paused"
)

// Commands to a camera.
const (
	Pause  = "pause"
	Resume = "resume"
	Look   = "look"
)

// User is the one user name of both listeners.
const User = "edged"

// Labels that are no model's class.
const (
	Unknown     = "unknown"
	Unavailable = "unavailable"
)

// The camera that EDGED_SOURCE sets, and the zone that covers a whole camera.
const (
	MainCamera = "main"
	WholeZone  = "all"
)

var namePattern = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`)

// IsName reports whether text can be one level of a topic.
func IsName(text string) bool { return namePattern.MatchString(text) }

// Score is one class of a model, and how likely it is, from 0 to 1.
type Score struct {
	Index      int     `json:"index"`
	Label      string  `json:"label"`
	Confidence float32 `json:"confidence"`
}

// Ranking is what a model makes of one picture: its best class, and up to five with the best first.
type Ranking struct {
	Label      string  `json:"label"`
	Confidence float32 `json:"confidence"`
	Top        []Score `json:"top"`
}

// Result is one classification of a zone.
type Result struct {
	Ranking
	// Time is when the frame was captured, and LatencyMS how long it took from there.
	Time      time.Time `json:"time"`
	LatencyMS float64   `json:"latency_ms"`
	Model     string    `json:"model"`
}

// State is a zone's steady label.
type State struct {
	Label      string    `json:"label"`
	Confidence float32   `json:"confidence"`
	Since      time.Time `json:"since"`
}

// ZoneID names a zone.
type ZoneID struct {
	Camera string `json:"camera"`
	Zone   string `json:"zone"`
}

func (id ZoneID) String() string { return id.Camera + "/" + id.Zone }

// Event is a change of a zone's steady label.
type Event struct {
	ID string `json:"id"`
	// Seq rises by one for each event of a device. Epoch is renewed whenever that is not certain.
	Epoch string `json:"epoch"`
	Seq   uint64 `json:"seq"`
	ZoneID
	Label       string    `json:"label"`
	Previous    string    `json:"previous"`
	Confidence  float32   `json:"confidence"`
	Time        time.Time `json:"time"`
	ClockSynced bool      `json:"clock_synced"`
	// Replayed marks an event that had to wait for the broker.
	Replayed bool   `json:"replayed"`
	Model    string `json:"model"`
}

// Command is the JSON form of a command. ID is a string or a number, and comes back in each answer.
type Command struct {
	Command string          `json:"command"`
	ID      json.RawMessage `json:"id,omitempty"`
	// RequestID is ID, under the name that answers have for it.
	RequestID json.RawMessage `json:"request_id,omitempty"`
}

// Answer is one zone's reply to a look: a result, or an error.
type Answer struct {
	RequestID json.RawMessage `json:"request_id"`
	*Result
	Error string `json:"error,omitempty"`
}

// Failure is the body of an HTTP answer other than 200.
type Failure struct {
	Error string `json:"error"`
}

// Classified is one line of `edged classify --json`.
type Classified struct {
	Path  string `json:"path"`
	Frame *int   `json:"frame,omitempty"`
	Ranking
}

// Evaluation is the output of `edged eval --json`. Its fractions are absent where nothing was there to compare with.
type Evaluation struct {
	Count     int      `json:"count"`
	Top1      *float64 `json:"top1,omitempty"`
	Top5      *float64 `json:"top5,omitempty"`
	Agreement *float64 `json:"agreement,omitempty"`
	// Worst has the classes with the lowest top-1, of those that had a wrong answer.
	Worst []ClassScore `json:"worst,omitempty"`
}

// ClassScore is how one class has fared, and what its photos were most often taken for.
type ClassScore struct {
	Label    string      `json:"label"`
	Count    int         `json:"count"`
	Top1     float64     `json:"top1"`
	TakenFor []Confusion `json:"taken_for"`
}

// Confusion counts a wrong answer.
type Confusion struct {
	Label string `json:"label"`
	Count int    `json:"count"`
}

// Benchmark is one line of `edged bench --json`.
type Benchmark struct {
	Accelerator string  `json:"accelerator"`
	Device      string  `json:"device"`
	LoadMS      float64 `json:"load_ms"`
	LatencyMS   float64 `json:"latency_ms"`
	CPUMS       float64 `json:"cpu_ms"`
	MemoryMB    float64 `json:"memory_mb"`
}

// Milliseconds converts a duration for the fields above.
func Milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
