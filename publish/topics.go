package publish

import "strings"

// The last level of each topic.
const (
	statusTopic = "status"
	labelTopic  = "label"
	stateTopic  = "state"
	resultTopic = "result"
)

// Topics names the topics under <prefix>/<device>/.
type Topics struct{ Prefix, Device string }

func (t Topics) of(levels ...string) string {
	return t.Prefix + "/" + t.Device + "/" + strings.Join(levels, "/")
}

// clientID stays the same across connections, so that a new one replaces the old at the broker.
func (t Topics) clientID() string { return strings.ReplaceAll(t.Prefix, "/", "-") + "-" + t.Device }
