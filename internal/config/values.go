package config

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"edged/internal/api"
)

// Rate is the time between looks. Zero is every frame.
type Rate time.Duration

// UnmarshalText reads looks per second, or max.
func (r *Rate) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "max") {
		*r = 0
		return nil
	}
	perSecond, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(perSecond >= 0.001 && perSecond <= 1000) {
		return fmt.Errorf("%q is not a rate: use looks per second, from 0.001 to 1000, or max", text)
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
