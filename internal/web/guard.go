package web

import (
	"crypto/sha256"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"edged/internal/access"
)

// guard keeps other sites' pages out: those that send requests here, and those that point their own name here.
func guard(hosts []string, next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		// Reading counts like writing here. Only a link to the page may come from elsewhere.
		asWrite := *r
		if r.URL.Path != "/" && r.URL.Path != "/healthz" {
			asWrite.Method = http.MethodPost
		}
		switch {
		case !isOwnHost(r.Host, hosts):
			refuse(w, http.StatusForbidden, "edged does not answer to this name: add it to EDGED_HTTP_HOSTS")
		case origins.Check(&asWrite) != nil:
			refuse(w, http.StatusForbidden, "requests from other sites are refused")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isOwnHost takes any address, since only a name can be pointed here by someone else.
func isOwnHost(hostAndPort string, others []string) bool {
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostAndPort}).Hostname()), ".")
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	own, _ := os.Hostname()
	own = strings.ToLower(own)
	short, _, _ := strings.Cut(own, ".")
	return slices.Contains([]string{"localhost", own, short, short + ".local"}, host) || slices.Contains(others, host)
}

// An address may guess guessBurst times, and then once every guessEvery.
const (
	guessBurst = 10
	guessEvery = 6 * time.Second
	// Beyond maxGuessers addresses, newcomers share one allowance.
	maxGuessers = 1024
)

// login asks for the password, if there is one.
type login struct {
	rules access.Rules
	next  http.Handler

	mu       sync.Mutex
	guessers map[string]*guesser
}

func newLogin(rules access.Rules, next http.Handler) *login {
	return &login{rules: rules, next: next, guessers: map[string]*guesser{}}
}

func (l *login) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	user, password, given := r.BasicAuth()
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	switch admitted := l.rules.Admits(user, password); {
	case given && !l.mayGuess(address, user+":"+password, admitted):
		w.Header().Set("Retry-After", "6")
		refuse(w, http.StatusTooManyRequests, "too many wrong passwords: wait a few seconds")
	case !admitted:
		w.Header().Set("WWW-Authenticate", `Basic realm="edged", charset="UTF-8"`)
		refuse(w, http.StatusUnauthorized, "log in as edged, with EDGED_LISTEN_PASSWORD")
	default:
		l.next.ServeHTTP(w, r)
	}
}

// mayGuess charges for a wrong password. With nothing left it refuses the right one too, or it would tell them apart.
func (l *login) mayGuess(address, guess string, right bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.guessers) >= maxGuessers {
		maps.DeleteFunc(l.guessers, func(_ string, g *guesser) bool { return g.allowance.Tokens() >= guessBurst })
	}
	if l.guessers[address] == nil && len(l.guessers) >= maxGuessers {
		address = ""
	}
	g, sum := l.guessers[address], sha256.Sum256([]byte(guess))
	switch {
	case right:
		return g == nil || g.allowance.Tokens() >= 1
	case g == nil:
		g = &guesser{allowance: rate.NewLimiter(rate.Every(guessEvery), guessBurst)}
		l.guessers[address] = g
	case g.last == sum:
		return true // A program that still has the old password learns nothing, and must not lock its neighbours out.
	}
	if !g.allowance.Allow() {
		return false
	}
	g.last = sum
	return true
}

type guesser struct {
	allowance *rate.Limiter
	// last is the hash of the last guess that was answered as wrong.
	last [sha256.Size]byte
}
