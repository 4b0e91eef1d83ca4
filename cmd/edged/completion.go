package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

// completionCommand prints bash's completion, for the package. Where it has no word to offer, bash offers files.
type completionCommand struct{}

const completion = `_edged() {
  local typed=${COMP_WORDS[COMP_CWORD]} words
  case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in
%s  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}
complete -o default -F _edged edged
`

func (completionCommand) Run(parsed *kong.Context) error {
	_, err := fmt.Printf(completion, completionCases(parsed.Model.Node))
	return err
}

func completionCases(command *kong.Node) string {
	var cases strings.Builder
	var words []string
	for _, child := range command.Children {
		if !child.Hidden {
			words = append(words, child.Name)
			cases.WriteString(completionCases(child))
		}
	}
	if words != nil {
		return cases.String() + fmt.Sprintf("  '%s ') words='%s' ;;\n", command.Path(), strings.Join(words, " "))
	}
	for _, flag := range shownFlags(command) {
		words = append(words, "--"+flag.Name)
	}
	return fmt.Sprintf("  '%s '*) [[ $typed != -* ]] || words='%s --help' ;;\n", command.Path(), strings.Join(words, " "))
}
