package api

import "time"

// Health is the payload of the health topic, and what `edged status` shows. Counters run from Started.
type Health struct {
	Device  string    `json:"device"`
	Started time.Time `json:"started"`
	// Problems says what is wrong at present, a sentence each.
	Problems []string `json:"problems"`
	// Accelerator is gpu if every model runs there, else cpu.
	Accelerator string         `json:"accelerator"`
	ClockSynced bool           `json:"clock_synced"`
	Cameras     []CameraHealth `json:"cameras"`
	Models      []ModelHealth  `json:"models"`
	Broker      BrokerHealth   `json:"broker"`
	Outbox      OutboxHealth   `json:"outbox"`
}

// CameraHealth tells of one camera.
type CameraHealth struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Status string `json:"status"`
	// OnlyWhenAsked is set for a rate of 0.
	OnlyWhenAsked bool `json:"only_when_asked,omitempty"`
	// HardwareDecoder is set while a Jetson's is in use.
	HardwareDecoder bool `json:"hardware_decoder,omitempty"`
	// Failures counts the attempts that ended, and DroppedFrames the frames that were due and gave way to newer ones.
	Failures      uint64       `json:"failures"`
	DroppedFrames uint64       `json:"dropped_frames"`
	Zones         []ZoneHealth `json:"zones"`
}

// ZoneHealth tells of one zone.
type ZoneHealth struct {
	Name   string `json:"name"`
	Title  string `json:"title,omitempty"`
	Active string `json:"active,omitempty"`
	Box    Box    `json:"box"`
	State
	// Seen is the last result's label and confidence, while the camera is online.
	Seen  *Seen  `json:"seen,omitempty"`
	Model string `json:"model"`
	// Topic is that of the steady label.
	Topic           string `json:"topic"`
	Classifications uint64 `json:"classifications"`
	Events          uint64 `json:"events"`
	// LatencyMS is the last result's.
	LatencyMS float64 `json:"latency_ms"`
}

// Seen is the gist of a result.
type Seen struct {
	Label      string  `json:"label"`
	Confidence float32 `json:"confidence"`
}

// ModelHealth says where a model runs, and why.
type ModelHealth struct {
	Name        string `json:"name"`
	Accelerator string `json:"accelerator"`
	Reason      string `json:"reason"`
}

// BrokerHealth tells of the connection.
type BrokerHealth struct {
	Address     string `json:"address"`
	Connected   bool   `json:"connected"`
	Connections uint64 `json:"connections"`
	// Dropped counts the results, answers and snapshots that were not sent.
	Dropped uint64 `json:"dropped"`
}

// OutboxHealth tells of the events.
type OutboxHealth struct {
	Epoch string `json:"epoch"`
	// Seq is the newest event's. Backlog counts those that wait, and Dropped all that were ever given up unsent.
	Seq     uint64 `json:"seq"`
	Backlog uint64 `json:"backlog"`
	Dropped uint64 `json:"dropped"`
	Bytes   int64  `json:"bytes"`
	OnDisk  bool   `json:"on_disk"`
}
