package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"syscall"

	"edged/internal/retry"
	"edged/internal/web"
	"edged/publish"
)

// servers keeps the embedded broker and the page listening. They outlast the daemon, whose last words they pass on.
type servers struct {
	setup
	ctx    context.Context
	cancel func()
	tasks  sync.WaitGroup

	mu       sync.Mutex
	failures map[string]error
}

func newServers(ctx context.Context, s setup) *servers {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	return &servers{setup: s, ctx: ctx, cancel: cancel, failures: map[string]error{}}
}

func (s *servers) stop() {
	s.cancel()
	s.tasks.Wait()
}

func (s *servers) problems() (problems []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.failures)) {
		if err := s.failures[name]; err != nil {
			problems = append(problems, fmt.Sprintf("%s is offline: %v", name, err))
		}
	}
	return problems
}

// startBroker fails for a port that is taken or forbidden. An address may only be late, at boot.
func (s *servers) startBroker() error {
	listener, err := s.listenForBroker(s.ctx)
	if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EACCES) {
		return usageError{err}
	}
	s.keep("the embedded broker", listener, s.listenForBroker, func(ctx context.Context, listener net.Listener) error {
		return publish.ServeEmbedded(ctx, listener, s.Access())
	})
	return nil
}

// startPage never fails, since labels matter more than the page.
func (s *servers) startPage(page web.Server) {
	listener, _ := s.listenForPage(s.ctx)
	s.keep("the page at "+s.Access().LocalURL("http", string(s.HTTPListen)), listener, s.listenForPage, page.Serve)
}

// keep serves on the listener. While there is none, it tries for one.
func (s *servers) keep(name string, listener net.Listener, listen func(context.Context) (net.Listener, error), serve func(context.Context, net.Listener) error) {
	s.tasks.Go(func() {
		retry.Forever(s.ctx, s.log, name, func(ctx context.Context, up func()) (err error) {
			if listener == nil {
				listener, err = listen(ctx)
			}
			s.mu.Lock()
			s.failures[name] = err
			s.mu.Unlock()
			if err != nil {
				return err
			}
			up()
			defer func() { listener = nil }()
			return serve(ctx, listener)
		})
	})
}

func (s setup) listenForBroker(ctx context.Context) (net.Listener, error) {
	listener, err := s.Access().Listen(ctx, string(s.MQTTListen))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		err = fmt.Errorf("%s is taken (%w): if a broker runs there, set EDGED_BROKER=%s; else move the embedded one with EDGED_MQTT_LISTEN",
			s.MQTTListen, syscall.EADDRINUSE, s.BrokerInUse())
	case err != nil:
		err = fmt.Errorf("%w: check EDGED_MQTT_LISTEN", err)
	}
	return listener, err
}

func (s setup) listenForPage(ctx context.Context) (net.Listener, error) {
	listener, err := s.Access().Listen(ctx, string(s.HTTPListen))
	if err != nil {
		err = fmt.Errorf("%w: set EDGED_HTTP_LISTEN to another address, or to off", err)
	}
	return listener, err
}

func (s setup) pageHosts() []string {
	host, _, _ := net.SplitHostPort(string(s.HTTPListen))
	return append([]string{host}, s.HTTPHosts...)
}

func (s setup) client() web.Client {
	return web.Client{Address: string(s.HTTPListen), Access: s.Access()}
}
