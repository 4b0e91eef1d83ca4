package publish

import "strings"

// The last level of each topic.
const (
	statusTopic   = "status"
	healthTopic   = "health"
	probeTopic    = "probe"
	commandTopic  = "command"
	labelTopic    = "label"
	stateTopic    = "state"
	eventTopic    = "event"
	resultTopic   = "result"
	answerTopic   = "answer"
	snapshotTopic = "snapshot"
)

// Topics names the topics under <prefix>/<device>/.
type Topics struct{ Prefix, Device string }

func (t Topics) of(levels ...string) string {
	return t.Prefix + "/" + t.Device + "/" + strings.Join(levels, "/")
}

// All is the filter for everything of the device.
func (t Topics) All() string { return t.of("#") }

// Label is the topic of a zone's steady label.
func (t Topics) Label(camera, zone string) string { return t.of(camera, zone, labelTopic) }

// clientID stays the same across connections, so that a new one replaces the old at the broker.
func (t Topics) clientID() string { return strings.ReplaceAll(t.Prefix, "/", "-") + "-" + t.Device }
