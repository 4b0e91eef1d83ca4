package rootfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
)

// StatusFile is dpkg's list of what is installed.
const StatusFile = "/var/lib/dpkg/status"

// Platform is what a package is built for.
type Platform struct {
	// Distribution is os-release's ID and VERSION_ID, such as ubuntu22.04.
	Distribution string
	// Architecture is as dpkg names it.
	Architecture string
}

func (p Platform) String() string { return p.Distribution + " on " + p.Architecture }

// System is what a root has installed.
type System struct {
	Platform
	// Versions are by package.
	Versions map[string]string
}

// Field returns the first line of a field in one of dpkg's paragraphs.
func Field(paragraph, name string) string {
	_, value, _ := strings.Cut("\n"+paragraph, "\n"+name+": ")
	value, _, _ = strings.Cut(value, "\n")
	return value
}

var errNotDebian = errors.New("it holds no Debian or Ubuntu: use JetPack 6 or later, or 64-bit Raspberry Pi OS")

// System reads os-release and dpkg's list.
func (r *Root) System() (System, error) {
	release, releaseErr := r.ReadFile("/etc/os-release")
	status, statusErr := r.ReadFile(StatusFile)
	if err := cmp.Or(releaseErr, statusErr); errors.Is(err, fs.ErrNotExist) {
		return System{}, errNotDebian
	} else if err != nil {
		return System{}, fmt.Errorf("its root cannot be read: %w", err)
	}
	value := func(name string) string {
		if match := regexp.MustCompile(`(?m)^` + name + `=["']?([a-z0-9.]+)`).FindSubmatch(release); match != nil {
			return string(match[1])
		}
		return ""
	}
	s := System{Platform{Distribution: value("ID") + cmp.Or(value("VERSION_ID"), value("VERSION_CODENAME"))}, map[string]string{}}
	for paragraph := range strings.SplitSeq(string(status), "\n\n") {
		name := Field(paragraph, "Package")
		if strings.HasSuffix(Field(paragraph, "Status"), " installed") {
			s.Versions[name] = Field(paragraph, "Version")
		}
		if name == "dpkg" {
			s.Architecture = Field(paragraph, "Architecture")
		}
	}
	if s.Architecture == "" {
		return System{}, errNotDebian
	}
	return s, nil
}
