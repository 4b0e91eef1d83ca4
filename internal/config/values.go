package config

import (
	"encoding"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"edged/camera/wire"
	"edged/internal/api"
)

// Optional is a value that may be left to something else.
type Optional[T any, P interface {
	*T
	encoding.TextUnmarshaler
}] struct{ value *T }

// UnmarshalText sets the value.
func (o *Optional[T, P]) UnmarshalText(text []byte) error {
	o.value = new(T)
	return P(o.value).UnmarshalText(text)
}

// Or returns the value if it is set.
func (o Optional[T, P]) Or(otherwise T) T {
	if o.value == nil {
		return otherwise
	}
	return *o.value
}

// Rate is the time between looks, as in a worker's plan.
type Rate time.Duration

// UnmarshalText reads looks per second, or max.
func (r *Rate) UnmarshalText(text []byte) error {
	perSecond, err := strconv.ParseFloat(string(text), 64)
	switch {
	case strings.EqualFold(string(text), "max"):
		*r = 0
		return nil
	case err == nil && perSecond == 0:
		*r = Rate(wire.OnlyWhenAsked)
		return nil
	case err != nil || !(perSecond >= 0.001 && perSecond <= 1000):
		return fmt.Errorf("%q is not a rate: use looks per second, from 0.001 to 1000, or max, or 0 to look only when asked", text)
	}
	*r = Rate(float64(time.Second) / perSecond)
	return nil
}

// Threads is a number of threads.
type Threads int

// UnmarshalText reads a whole number.
func (t *Threads) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if err != nil || n < 1 || n > 256 {
		return fmt.Errorf("%q is not a number of threads: use 1 to 256", text)
	}
	*t = Threads(n)
	return nil
}

// Switch is on or off.
type Switch bool

// UnmarshalText reads the usual words.
func (s *Switch) UnmarshalText(text []byte) error {
	word := strings.ToLower(string(text))
	*s = Switch(slices.Contains([]string{"true", "yes", "on", "1"}, word))
	if !bool(*s) && !slices.Contains([]string{"false", "no", "off", "0"}, word) {
		return fmt.Errorf("%q is neither true nor false", text)
	}
	return nil
}

// Fraction is from 0 to 1.
type Fraction float32

// UnmarshalText reads a decimal number.
func (f *Fraction) UnmarshalText(text []byte) error {
	value, err := strconv.ParseFloat(string(text), 32)
	if err != nil || !(value >= 0 && value <= 1) {
		return fmt.Errorf("%q is not a fraction: use a number from 0 to 1, such as 0.8", text)
	}
	*f = Fraction(value)
	return nil
}

// Duration is not negative.
type Duration time.Duration

// UnmarshalText reads a number with its unit.
func (d *Duration) UnmarshalText(text []byte) error {
	value, err := time.ParseDuration(string(text))
	if err != nil || value < 0 {
		return fmt.Errorf("%q is not a duration: give its unit, as in 500ms, 2s or 1m", text)
	}
	*d = Duration(value)
	return nil
}

// Address is HOST:PORT.
type Address string

// UnmarshalText needs a port.
func (a *Address) UnmarshalText(text []byte) error {
	_, port, _ := net.SplitHostPort(string(text))
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return fmt.Errorf("%q is not an address to listen on: use HOST:PORT, such as 127.0.0.1:1883", text)
	}
	*a = Address(text)
	return nil
}

func (a Address) isLoopback() bool {
	host, _, _ := net.SplitHostPort(string(a))
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// AddressOrOff is empty for off.
type AddressOrOff string

// UnmarshalText reads an address, or any word for off.
func (a *AddressOrOff) UnmarshalText(text []byte) error {
	if on := Switch(true); on.UnmarshalText(text) == nil && !on {
		*a = ""
		return nil
	}
	if (*Address)(a).UnmarshalText(text) != nil {
		return fmt.Errorf("%q is not an address to listen on: use HOST:PORT, such as 127.0.0.1:8420, or off", text)
	}
	return nil
}

// Hosts are host names, in lower case.
type Hosts []string

var hostName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// UnmarshalText reads a list, with commas or spaces.
func (h *Hosts) UnmarshalText(text []byte) error {
	*h = strings.Fields(strings.ReplaceAll(strings.ToLower(string(text)), ",", " "))
	if slices.ContainsFunc(*h, func(host string) bool { return !hostName.MatchString(host) }) {
		return errors.New("use host names without a scheme or port, such as gate.example.org, with commas between them")
	}
	return nil
}

// Size is in bytes.
type Size int64

// UnmarshalText reads a number with its unit.
func (s *Size) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size < 1e6 || size > 1<<30 {
		return fmt.Errorf("%q is not a size from 1MB to 1GiB: give its unit, as in 64MiB", text)
	}
	*s = Size(size)
	return nil
}

// Name is one level of a topic.
type Name string

// UnmarshalText refuses what could break a topic.
func (n *Name) UnmarshalText(text []byte) error {
	if !api.IsName(string(text)) {
		return fmt.Errorf("%q is not a name: use up to 64 lower-case letters, digits, _ and -", text)
	}
	*n = Name(text)
	return nil
}

// TopicPrefix is names, joined by slashes.
type TopicPrefix string

// UnmarshalText passes over a slash at the end.
func (p *TopicPrefix) UnmarshalText(text []byte) error {
	*p = TopicPrefix(strings.TrimSuffix(string(text), "/"))
	for level := range strings.SplitSeq(string(*p), "/") {
		if err := new(Name).UnmarshalText([]byte(level)); err != nil {
			return err
		}
	}
	return nil
}
