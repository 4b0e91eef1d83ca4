package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"edged/camera/wire"
	"edged/internal/config"
	"edged/internal/text"
)

const maxTitle = 200

// deviceClasses are Home Assistant's for a binary sensor. It drops an entity that has another.
var deviceClasses = strings.Fields(`battery battery_charging carbon_monoxide cold connectivity door garage_door gas glass_break heat light
	lock moisture motion moving occupancy opening plug power presence problem running safety smoke sound tamper update vibration window`)

func at(node *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %w", node.Line, err)
}

// parseYAML returns the one document, which has no content if the file has none.
func parseYAML(content string) (*yaml.Node, error) {
	documents, problem := parseDocuments(content)
	if problem != "" {
		// The library names the line on which the enclosing block begins. The culprit is the first that brings the problem about.
		lines := slices.Collect(strings.Lines(content))
		culprit := sort.Search(len(lines)-1, func(i int) bool {
			_, found := parseDocuments(strings.Join(lines[:i+1], ""))
			return found == problem
		})
		if strings.HasPrefix(strings.TrimLeft(lines[culprit], " "), "\t") {
			return nil, fmt.Errorf("line %d: indent with spaces, not tabs", culprit+1)
		}
		return nil, fmt.Errorf("line %d: %s: check the indentation, and put text that has a : or # between quotes", culprit+1, problem)
	}
	for _, another := range documents[min(1, len(documents)):] {
		if !isNull(another.Content[0]) {
			return nil, at(another, errors.New("a second document begins here: remove the ---, and put all zones in one list"))
		}
	}
	return append(documents, &yaml.Node{})[0], nil
}

var errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

func parseDocuments(content string) (documents []*yaml.Node, problem string) {
	for decoder := yaml.NewDecoder(strings.NewReader(content)); ; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, ""
		} else if err != nil {
			return nil, errorPrefix.ReplaceAllString(err.Error(), "")
		}
		documents = append(documents, document)
	}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// readFields hands each value of a mapping to its reader. An empty value counts as none.
func readFields(node *yaml.Node, shape string, readers map[string]func(*yaml.Node) error) error {
	if resolved(node).Kind != yaml.MappingNode {
		return at(node, errors.New("expected "+shape))
	}
	var fields map[string]yaml.Node
	if err := node.Decode(&fields); err != nil {
		if repeated, ok := errors.AsType[*yaml.TypeError](err); ok {
			return fmt.Errorf("%s: does each zone begin with a dash?", repeated.Errors[0])
		}
		return at(node, err)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch value, read := new(fields[key]), readers[key]; {
		case read == nil:
			return at(value, fmt.Errorf("%q is not a key here: did you mean %s?", key, text.Nearest(key, slices.Sorted(maps.Keys(readers)))))
		case !isNull(value):
			if err := read(resolved(value)); err != nil {
				return err
			}
		}
	}
	return nil
}

// scalar reads a value as typed, so that a label such as on or 007 stays text.
func scalar(read func([]byte) error) func(*yaml.Node) error {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.ScalarNode {
			return at(node, errors.New("expected a single value"))
		}
		return at(node, read([]byte(strings.TrimSpace(node.Value))))
	}
}

func plain(into *string) func(*yaml.Node) error {
	return scalar(func(value []byte) error {
		if *into = string(value); text.Printable(*into) != *into || strings.IndexAny(*into, "“‘„") == 0 {
			return fmt.Errorf("%q has a control character or curly quotes", value)
		}
		return nil
	})
}

func parseZones(content string, cameras []string) (zones []Zone, err error) {
	document, err := parseYAML(content)
	if err != nil || len(document.Content) == 0 || isNull(document.Content[0]) {
		return nil, err
	}
	err = readFields(document.Content[0], "zones: with a list of zones under it", map[string]func(*yaml.Node) error{
		"version": scalar(func(value []byte) error {
			if string(value) != strconv.Itoa(zonesVersion) {
				return fmt.Errorf("the format is version %s, and this edged reads %d: upgrade edged", value, zonesVersion)
			}
			return nil
		}),
		"zones": func(list *yaml.Node) error {
			if list.Kind != yaml.SequenceNode {
				return at(list, errors.New(`expected a list, in which each zone begins with "- name:"`))
			}
			for _, node := range list.Content {
				zone, err := parseZone(node)
				if err = cmp.Or(err, at(node, zone.complete(cameras, zones))); err != nil {
					return err
				}
				zones = append(zones, zone)
			}
			return nil
		},
	})
	return zones, err
}

func parseZone(node *yaml.Node) (Zone, error) {
	z := Zone{Line: node.Line}
	err := readFields(node, "a zone, with name: and box:", map[string]func(*yaml.Node) error{
		"name":         scalar((*config.Name)(&z.Zone).UnmarshalText),
		"camera":       plain(&z.Camera),
		"box":          func(node *yaml.Node) error { return at(node, parseBox(node, &z.Area)) },
		"title":        plain(&z.Title),
		"model":        plain(&z.Model),
		"threshold":    scalar(z.Threshold.UnmarshalText),
		"hold":         scalar(z.Hold.UnmarshalText),
		"active":       plain(&z.Active),
		"device_class": plain(&z.DeviceClass),
	})
	z.Camera = strings.ToLower(z.Camera) // As a variable's name has it.
	switch {
	case err != nil:
	case len(z.Title) > maxTitle:
		err = at(node, fmt.Errorf("the title is over the limit of %d bytes", maxTitle))
	case z.DeviceClass != "" && !slices.Contains(deviceClasses, z.DeviceClass):
		err = at(node, fmt.Errorf("Home Assistant has no device_class %q: did you mean %s?", z.DeviceClass, text.Nearest(z.DeviceClass, deviceClasses))) //nolint:staticcheck // A name.
	}
	return z, err
}

func parseBox(node *yaml.Node, area *wire.Area) error {
	const shape = "a box is [left, top, width, height], as fractions of the picture, such as [0.55, 0.1, 0.3, 0.8]"
	var n []float64
	for _, item := range node.Content {
		number, err := strconv.ParseFloat(resolved(item).Value, 64)
		if err != nil || !(number >= 0 && number <= 1) {
			return fmt.Errorf("%q is not from 0 to 1: %s", item.Value, shape)
		}
		n = append(n, number)
	}
	if len(n) != 4 {
		return errors.New(shape)
	}
	// Numbers that were rounded to two places may add up to a little over 1.
	const slack, least = 0.0101, 0.001
	if max(n[0]+n[2], n[1]+n[3]) > 1+slack {
		return errors.New("the box reaches beyond the picture: its last two numbers are a width and a height, not a corner")
	}
	if *area = (wire.Area{Left: n[0], Top: n[1], Width: min(n[2], 1-n[0]), Height: min(n[3], 1-n[1])}); min(area.Width, area.Height) < least {
		return errors.New("the box is empty: " + shape)
	}
	return nil
}
