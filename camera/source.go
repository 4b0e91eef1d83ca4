// Package camera gets crops from cameras and files. It starts, asks, times out and restarts the workers that make them.
package camera

import (
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Source is a camera's address or path. It prints without its secrets.
type Source struct {
	path string
	url  *url.URL
}

// An address whose scheme was forgotten must not pass for a path, which logs would show whole.
var looksLikeAddress = regexp.MustCompile(`^\w+:(/|.*@)|^[\w.-]+:\d+(/|$)|^\d+(\.\d+){3}(/|$)|^[^/.].*[?&]\w+=`)

var errNotAddress = errors.New("use a path such as /dev/video0, or an address such as rtsp://HOST/PATH (also rtsps, http and https)")

// UnmarshalText reads a path, or an RTSP or HTTP address. Its errors never repeat the text, which may hold a password.
func (s *Source) UnmarshalText(text []byte) error {
	location := string(text)
	if !looksLikeAddress.MatchString(location) {
		path, err := filepath.Abs(location)
		*s = Source{path: path}
		return err
	}
	if scheme, _, _ := strings.Cut(strings.ToLower(location), "://"); !slices.Contains([]string{"rtsp", "rtsps", "http", "https"}, scheme) {
		return errNotAddress
	}
	address, err := url.Parse(location)
	// An @ beyond the host is the rest of a password that a /, ? or # has cut short.
	if err != nil || strings.Contains(address.EscapedPath()+address.RawQuery, "@") || address.Fragment != "" {
		return errors.New("not a valid address; if its password has signs such as # / ? or %, " +
			"take it out and set EDGED_CAMERA_MAIN_USERNAME and EDGED_CAMERA_MAIN_PASSWORD; after the host, write @ as %40")
	}
	if address.Hostname() == "" {
		return errNotAddress
	}
	*s = Source{url: address}
	return nil
}

// WithLogin returns the source with literal credentials, which win over those in its address.
func (s Source) WithLogin(username, password string) Source {
	if s.url == nil || username+password == "" {
		return s
	}
	address := *s.url
	if username == "" {
		username = address.User.Username()
	}
	if password == "" {
		password, _ = address.User.Password()
	}
	address.User = url.UserPassword(username, password)
	return Source{url: &address}
}

// String leaves out all that follows an address's host, since some cameras take their password in the path or query.
func (s Source) String() string {
	if s.url == nil {
		return s.path
	}
	return s.url.Scheme + "://" + s.url.Host
}

func (s Source) location() string {
	if s.url == nil {
		return s.path
	}
	return s.url.String()
}

var anyAddress = regexp.MustCompile(`(\w+://)(?:\S*@)?([^/?\s'"]*)[^\s'"]*`)

// redact cuts each address in a library's message down to its host, as String does.
func redact(message string) string { return anyAddress.ReplaceAllString(message, "$1$2") }

// advice says what to check when the source fails.
func (s Source) advice() string {
	switch {
	case s.url != nil:
		return "check the address, user name and password, and that the camera is on"
	case strings.HasPrefix(s.path, "/dev/"):
		return "plug the camera in, or set EDGED_SOURCE to the right one (see /dev/v4l/by-id)"
	}
	return "check the file or folder that EDGED_SOURCE names"
}
