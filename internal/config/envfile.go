package config

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"edged/internal/text"
)

var assignment = regexp.MustCompile(`^(?:export\s+)?(\w+)\s*=\s*(.*)$`)

func readEnvFile(path string) (map[string]string, error) {
	content, err := text.ReadFile(path, maxFileBytes)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w: use sudo, or name another file with --env-file", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: check --env-file", err)
	}
	return parseEnvFile(path, content)
}

// parseEnvFile reads NAME=VALUE lines. Its errors name lines and never quote them, since any may hold a password.
func parseEnvFile(path, content string) (map[string]string, error) {
	values, lineOf := map[string]string{}, map[string]int{}
	for i, line := range strings.Split(content, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, err := parseLine(line)
		if before, repeated := lineOf[name]; err == nil && repeated && values[name] != value {
			err = fmt.Errorf("%s has another value on line %d: remove one", name, before)
		}
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, i+1, err)
		}
		values[name], lineOf[name] = value, i+1
	}
	return values, nil
}

var (
	quoted      = regexp.MustCompile(`^(?:"(.*?)"|'(.*?)')(?:\s+#.*)?$`)
	withComment = regexp.MustCompile(`(^|\s+)#.*`)
)

// parseLine takes a value literally, but for quotes around it and a comment after it.
func parseLine(line string) (name, value string, err error) {
	match := assignment.FindStringSubmatch(line)
	if match == nil {
		return "", "", errors.New("write a setting as NAME=VALUE, and begin a comment with #")
	}
	name, value = match[1], match[2]
	if err := checkName(name); err != nil {
		return "", "", err
	}
	switch inner := quoted.FindStringSubmatch(value); {
	case inner != nil:
		return name, inner[1] + inner[2], nil
	case strings.IndexAny(value, `"'“”‘’„`) == 0:
		return "", "", fmt.Errorf(`the value of %s begins with a quote: put all of it between two plain ones, "like this"`, name)
	case !strings.HasSuffix(name, "_PASSWORD"):
		return name, withComment.ReplaceAllString(value, ""), nil
	case strings.Contains(value, " #") || strings.Contains(value, "\t#"):
		return "", "", fmt.Errorf("the # in %s could begin a comment or belong to the password: put the password between quotes", name)
	}
	return name, value, nil
}
