package publish

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"edged/internal/api"
	"edged/internal/retry"
)

// Heard is news of a zone, or of a device or camera. Then the state's label is its status, since now.
type Heard struct {
	// Subject is DEVICE, DEVICE/CAMERA or DEVICE/CAMERA/ZONE.
	Subject  string
	IsStatus bool
	api.State
}

// Listen reports statuses and states, one at a time, until ctx ends. An empty device means all of them.
func Listen(ctx context.Context, broker Broker, topics Topics, log *slog.Logger, report func(Heard)) {
	topics.Device = cmp.Or(topics.Device, "+")
	filters := []string{topics.of(statusTopic), topics.of("+", statusTopic), topics.of("+", "+", stateTopic)}
	receive := func(m mqtt.Message) {
		path := strings.TrimPrefix(m.Topic(), topics.Prefix+"/")
		if subject, ok := strings.CutSuffix(path, "/"+statusTopic); ok && len(m.Payload()) > 0 {
			report(Heard{Subject: subject, IsStatus: true, State: api.State{Label: string(m.Payload()), Since: time.Now()}})
			return
		}
		heard := Heard{Subject: strings.TrimSuffix(path, "/"+stateTopic)}
		if json.Unmarshal(m.Payload(), &heard.State) == nil {
			report(heard)
		}
	}
	retry.Forever(ctx, log.With("broker", broker), "the broker", func(ctx context.Context, up func()) error {
		c, err := broker.connect(ctx, "edged-listen-"+rand.Text()[:10], "")
		if err != nil {
			return err
		}
		defer c.close()
		switch refused, err := c.listen(ctx, filters, receive); {
		case err != nil:
			return err
		case refused:
			return errors.New("the broker refuses the subscription: allow this user to read " + topics.All())
		}
		up()
		select {
		case <-c.alive.Done():
		case <-ctx.Done():
		}
		return context.Cause(c.alive)
	})
}
