package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

func TestALaterFileAmendsAnEarlierOne(t *testing.T) {
	first := testkit.Write(t, "edged.env", []byte("EDGED_DEVICE=a\nEDGED_TOPIC_PREFIX=a\nEDGED_THREADS=3"))
	s, err := Load(first, testkit.Write(t, "edged.env", []byte("\ufeffEDGED_DEVICE=b\r\nEDGED_TOPIC_PREFIX=\r\n")))
	require.NoError(t, err)
	assert.Equal(t, []any{Name("b"), TopicPrefix("edged"), Threads(3)}, []any{s.Device, s.TopicPrefix, s.Threads})
}

func TestSecretsAreFoundByNameAndInAddresses(t *testing.T) {
	file := testkit.Write(t, "edged.env", []byte("EDGED_BROKER=mqtt://me@nas:1883\nEDGED_BROKER_PASSWORD=x\nEDGED_LISTEN_PASSWORD=\n"+
		"EDGED_SOURCE=rtsp://me:x@camera/\nEDGED_CAMERA_A_SOURCE=http://camera/snap?user=me&password=x\nEDGED_CAMERA_A_PASSWORD_FILE=/etc/x"))
	assert.Equal(t, []string{"EDGED_BROKER_PASSWORD", "EDGED_CAMERA_A_SOURCE", "EDGED_SOURCE"}, SecretsIn(file))
}
