package main

import (
	"context"
	"fmt"
	"time"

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
		label := heard.Label
		if !heard.IsStatus {
			label = describe(heard.State)
		}
		fmt.Println(text.Printable(fmt.Sprintf("%s  %-20s  %s", heard.Since.Local().Format(time.DateTime), heard.Subject, label)))
	})
	return nil
}
