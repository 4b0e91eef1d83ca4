// Package web serves the daemon's page, HTTP API, metrics and health.
package web

import (
	"context"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"edged/internal/access"
	"edged/internal/workshop"
)

const maxConnections = 256

//go:embed page
var embedded embed.FS

// Server is the daemon's HTTP side.
type Server struct {
	Workshop *workshop.Workshop
	Access   access.Rules
	// Hosts are the names that it answers to, besides addresses and the device's own name.
	Hosts []string
}

// Serve answers until ctx ends, and closes the listener.
func (s Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s.handler(ctx), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: 30 * time.Second, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // Failed handshakes would let anyone fill the journal.
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	return server.Serve(netutil.LimitListener(listener, maxConnections))
}

func (s Server) handler(ctx context.Context) http.Handler {
	private := http.NewServeMux()
	page, _ := fs.Sub(embedded, "page") // The name is valid.
	private.Handle("GET /{$}", http.FileServerFS(page))
	private.Handle("GET /{file}", http.FileServerFS(page))
	s.routes(ctx, private)

	all := http.NewServeMux()
	all.HandleFunc("GET /healthz", s.healthz)
	all.Handle("/", newLogin(s.Access, private))
	return guard(s.Hosts, all)
}

// healthz needs no password, so it gives nothing away. Only what a restart would mend is a failure.
func (s Server) healthz(w http.ResponseWriter, _ *http.Request) {
	switch {
	case s.Workshop.Daemon.Stuck():
		http.Error(w, "stuck", http.StatusServiceUnavailable)
	case len(s.Workshop.Daemon.Health().Problems) > 0:
		fmt.Fprintln(w, "degraded")
	default:
		fmt.Fprintln(w, "ok")
	}
}
