// Package web serves the daemon's HTTP API, metrics and health.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/netutil"

	"edged/internal/access"
	"edged/internal/api"
	"edged/internal/daemon"
)

const (
	maxConnections = 256
	maxEvents      = 1000
)

// Server is the daemon's HTTP side.
type Server struct {
	Daemon *daemon.Daemon
	Access access.Rules
	// Hosts are the names that it answers to, besides addresses and the device's own name.
	Hosts []string
}

// Serve answers until ctx ends, and closes the listener.
func (s Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s.handler(), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: 30 * time.Second, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // Failed handshakes would let anyone fill the journal.
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	return server.Serve(netutil.LimitListener(listener, maxConnections))
}

func (s Server) handler() http.Handler {
	private := http.NewServeMux()
	private.Handle("GET /metrics", metrics(s.Daemon.Health))
	private.Handle("GET /api/status", answer(func(*http.Request) (api.Health, error) { return s.Daemon.Health(), nil }))
	private.Handle("GET /api/events", answer(s.events))

	all := http.NewServeMux()
	all.HandleFunc("GET /healthz", s.healthz)
	all.Handle("/", newLogin(s.Access, private))
	return guard(s.Hosts, all)
}

// healthz needs no password, so it gives nothing away. Only what a restart would mend is a failure.
func (s Server) healthz(w http.ResponseWriter, _ *http.Request) {
	switch {
	case s.Daemon.Stuck():
		http.Error(w, "stuck", http.StatusServiceUnavailable)
	case len(s.Daemon.Health().Problems) > 0:
		fmt.Fprintln(w, "degraded")
	default:
		fmt.Fprintln(w, "ok")
	}
}

func (s Server) events(r *http.Request) ([]api.Event, error) {
	after, err := number(r, "after", 0)
	limit, limitErr := number(r, "limit", maxEvents)
	if err = errors.Join(err, limitErr); err != nil {
		return nil, err
	}
	return s.Daemon.Outbox.After(after, int(min(limit, maxEvents)))
}

func number(r *http.Request, name string, otherwise uint64) (uint64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, statusError{http.StatusBadRequest, fmt.Errorf("%s must be a whole number, not %q", name, text)}
	}
	return n, nil
}

// statusError is a failure that is the request's fault.
type statusError struct {
	status int
	error
}

// answer writes a call's result, or its failure, as JSON.
func answer[T any](call func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := call(r)
		if err != nil {
			fail(w, err)
			return
		}
		writeJSON(w, http.StatusOK, result)
	}
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if known, ok := errors.AsType[statusError](err); ok {
		status = known.status
	}
	writeJSON(w, status, api.Failure{Error: err.Error()})
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Fails only if the client has left.
}
