package main

import (
	"context"
	"fmt"
	"time"

	"edged/internal/api"
	"edged/internal/config"
	"edged/internal/text"
	"edged/publish"
)

type listenCommand struct {
	envFileFlag
	Device config.Name `help:"Show only this device. Default: all on the broker." placeholder:"NAME"`
}

func (c listenCommand) Run(ctx context.Context) error {
	s, err := newSetup(c.path())
	if err != nil {
		return err
	}
	topics := publish.Topics{Prefix: string(s.TopicPrefix), Device: string(c.Device)}
	publish.Listen(ctx, s.BrokerInUse(), topics, s.log, func(heard publish.Heard) {
		line := fmt.Sprintf("%s  %-20s  %s", heard.Since.Local().Format(time.DateTime), heard.Subject, heard.Label)
		if !heard.IsStatus && heard.Label != api.Unavailable && heard.Label != api.Unknown {
			line += fmt.Sprintf("  %.0f%%", 100*heard.Confidence)
		}
		fmt.Println(text.Printable(line))
	})
	return nil
}
