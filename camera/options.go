package camera

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"edged/camera/wire"
)

// Options are a camera's settings beside its source. A zero value is unset.
type Options struct {
	// Username and Password are literal, and win over those in an address.
	Username, Password string
	Rotate             Rotation
	Resolution         Resolution
	Controls           Controls
}

// With returns the source with the options, or names the one that this kind of source cannot obey.
func (s Source) With(o Options) (Source, error) {
	local, login := s.kind == device || s.kind == csi, s.kind == network && o.Username+o.Password != ""
	refuse := func(option, kinds string) (Source, error) {
		return Source{}, fmt.Errorf("%s is only for %s, and %s is %s: remove it", s.optionName(option), kinds, s.settingName(), s)
	}
	switch {
	case o.Resolution != Resolution{} && !local:
		return refuse("RESOLUTION", "USB and CSI cameras")
	case o.Controls != Controls{} && !local:
		return refuse("CONTROLS", "USB and CSI cameras")
	case login:
		address := s.address()
		password, _ := address.User.Password()
		address.User = url.UserPassword(cmp.Or(o.Username, address.User.Username()), cmp.Or(o.Password, password))
		s.location = address.String()
	}
	s.options = Options{Rotate: o.Rotate, Resolution: o.Resolution, Controls: o.Controls}
	return s, nil
}

// Rotation is in degrees clockwise. Boxes are fractions of the rotated picture.
type Rotation int

// UnmarshalText reads 0, 90, 180 or 270.
func (r *Rotation) UnmarshalText(text []byte) error {
	degrees, err := strconv.Atoi(string(text))
	if err != nil || degrees < 0 || degrees > 270 || degrees%90 != 0 {
		return errors.New("use 0, 90, 180 or 270, in degrees clockwise")
	}
	*r = Rotation(degrees)
	return nil
}

// Resolution is the size of picture to ask a camera for, before any rotation.
type Resolution image.Point

var resolutionText = regexp.MustCompile(`^([1-9]\d{1,4}) ?[xX×] ?([1-9]\d{1,4})$`)

// UnmarshalText reads a size such as 1280x720.
func (r *Resolution) UnmarshalText(text []byte) error {
	sides := resolutionText.FindStringSubmatch(string(text))
	if sides == nil {
		return errors.New("use a width and a height in pixels, such as 1280x720")
	}
	r.X, _ = strconv.Atoi(sides[1]) // The pattern admits only numbers.
	r.Y, _ = strconv.Atoi(sides[2])
	return nil
}

// Controls fix a camera's exposure, gain or focus. Setting one turns its automatic mode off.
type Controls wire.Controls

// UnmarshalText reads a list such as exposure=120,gain=4,focus=30.
func (c *Controls) UnmarshalText(text []byte) error {
	const largest = 1_000_000
	var read Controls
	named := map[string]*wire.Control{"exposure": &read.Exposure, "gain": &read.Gain, "focus": &read.Focus}
	for item := range strings.SplitSeq(strings.ToLower(string(text)), ",") {
		name, number, _ := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		switch control, inRange := named[name], value >= 0 && value <= largest; {
		case control == nil:
			return fmt.Errorf("%q is not a control: use exposure, gain or focus, as in exposure=120,gain=4,focus=30", name)
		case control.Manual:
			return fmt.Errorf("%s is set twice", name)
		case err != nil || !inRange:
			return fmt.Errorf("%s needs a number from 0 to %d, as in %[1]s=30", name, largest)
		default:
			*control = wire.Control{Manual: true, Value: value}
		}
	}
	*c = read
	return nil
}
