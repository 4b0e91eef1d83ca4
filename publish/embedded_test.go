package publish

import (
	"testing"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/access"
	"edged/internal/testkit"
)

func TestRetainedTopicsOutliveATwoDayJumpOfTheClock(t *testing.T) {
	server, err := newServer(access.Rules{})
	require.NoError(t, err)
	defer server.Close()
	label := packets.Packet{
		FixedHeader: packets.FixedHeader{Type: packets.Publish, Retain: true}, TopicName: "label", Payload: []byte("open"),
		Created: time.Now().Add(-48 * time.Hour).Unix(), ProtocolVersion: 4,
	}
	// This one asks to expire, which shows when the broker has looked.
	passing := label
	passing.TopicName, passing.ProtocolVersion, passing.Expiry = "passing", 5, label.Created
	server.Topics.RetainMessage(label)
	server.Topics.RetainMessage(passing)
	testkit.Until(t, "the expiry", func() bool { return len(server.Topics.Messages("passing")) == 0 })
	assert.Len(t, server.Topics.Messages("label"), 1)
}
