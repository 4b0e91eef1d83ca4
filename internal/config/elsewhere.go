package config

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

var namesAFile = regexp.MustCompile(`_PASSWORD_FILE$|^EDGED_(MODEL|MODEL_LABELS|BROKER_CA|(BROKER|LISTEN)_(CERT|KEY))$`)

// ParseElsewhere checks the content of a settings file that is for another system, heedless of this one's
// environment. locate gives a copy here of a file there, and the result names those copies.
func ParseElsewhere(path, content string, locate func(string) (string, error)) (Settings, error) {
	values, err := parseEnvFile(path, content)
	if err != nil {
		return Settings{}, err
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, prefix+"_") && values[name] == "" {
			values[name] = ""
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] != "" && namesAFile.MatchString(name) {
			if values[name], err = locate(values[name]); err != nil {
				return Settings{}, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	s, err := decode(values)
	if err != nil {
		return Settings{}, err
	}
	return s, s.complete()
}

// WithDevice returns the content of a settings file with a name for the device, in place of any that it has.
func WithDevice(content string, device Name) string {
	lines := slices.DeleteFunc(strings.Split(strings.TrimRight(content, "\n"), "\n"), func(line string) bool {
		name, _, _ := parseLine(strings.TrimSpace(line)) // A comment has no name.
		return name == prefix+"_DEVICE"
	})
	return fmt.Sprintf("%s\n%s_DEVICE=%s\n", strings.Join(lines, "\n"), prefix, device)
}

var loginInAddress = regexp.MustCompile(`(?i)://[^/]*:.*@|\b(password|pass|pwd|user-pw|token)=`)

// SecretsIn lists the settings in a file that hold a password.
func SecretsIn(envFile string) (names []string) {
	values, _ := readEnvFile(envFile) // Load reports what is wrong with it.
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if strings.HasSuffix(name, "_PASSWORD") && values[name] != "" || loginInAddress.MatchString(values[name]) {
			names = append(names, name)
		}
	}
	return names
}
