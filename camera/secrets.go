package camera

import (
	"regexp"
	"strings"
)

var anyAddress = regexp.MustCompile(`(\w+://)(?:\S*@)?([^/?\s'"]*)\S*`)

// redact cuts each address in a library's message down to its host, as Source.String does.
func redact(message string) string { return anyAddress.ReplaceAllString(message, "$1$2") }

var (
	// secretValue matches an address, or the value of a property that is named like a secret. Since the user
	// may have left out the quotes, it runs on to the next property or element.
	secretValue = regexp.MustCompile(`(?is)(?:://|(?:pw|pass|secret|token|key|auth|header)[\w-]*\s*=\s*)((?:"(?:\\.|[^"])*")?.*?)(?:\s!\s|\s[\w-]+=|$)`)
	word        = regexp.MustCompile(`[\pL\pN]+`)
)

// conceal hides each word of a pipeline's secrets in a message. GStreamer quotes any piece that it cannot parse.
func (s Source) conceal(message string) string {
	if s.kind != pipeline {
		return message
	}
	secret := map[string]bool{}
	for rest := s.location; ; {
		at := secretValue.FindStringSubmatchIndex(rest)
		if at == nil {
			break
		}
		for _, w := range word.FindAllString(rest[at[2]:at[3]], -1) {
			secret[strings.ToLower(w)] = true
		}
		rest = rest[at[3]:]
	}
	return word.ReplaceAllStringFunc(message, func(w string) string {
		if secret[strings.ToLower(w)] {
			return "***"
		}
		return w
	})
}
