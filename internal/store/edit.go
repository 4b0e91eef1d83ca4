package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"edged/internal/api"
	"edged/internal/config"
)

// Draft is zones.yaml while it is being edited. What an edit does not touch stays, comments too.
type Draft struct {
	dir     Dir
	cameras []string
	// preamble is a file that has only comments, of which a YAML document keeps nothing.
	preamble string
	document *yaml.Node
	list     *yaml.Node
	// zones has one for each item of the list, and then those that are implied.
	zones []Zone
}

// Draft starts from the file as it is now.
func (d Dir) Draft(cameras []string) (*Draft, error) {
	content, err := d.readZonesFile()
	if err != nil {
		return nil, err
	}
	draft := &Draft{dir: d, cameras: cameras}
	if draft.zones, err = d.ParseZones(content, cameras); err != nil {
		return nil, err
	}
	draft.document, _ = parseYAML(content) // It has just been parsed.
	if len(draft.document.Content) == 0 || isNull(draft.document.Content[0]) {
		for line := range strings.Lines(content) {
			if strings.HasPrefix(strings.TrimSpace(line), "#") {
				draft.preamble += strings.TrimSpace(line) + "\n"
			}
		}
		draft.document, _ = parseYAML(fmt.Sprintf("version: %d\nzones:", zonesVersion))
	}
	root := draft.document.Content[0]
	if i := keyIndex(root, "zones"); i < 0 || len(root.Content[i+1].Content) == 0 {
		set(root, "zones", &yaml.Node{Kind: yaml.SequenceNode})
	}
	draft.list = root.Content[keyIndex(root, "zones")+1]
	return draft, nil
}

func keyIndex(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func textNode(value string) *yaml.Node {
	node := &yaml.Node{}
	node.SetString(value)
	return node
}

// set keeps the comment on the line, and moves those within the old value above it.
func set(mapping *yaml.Node, key string, value *yaml.Node) {
	i := keyIndex(mapping, key)
	if i < 0 {
		mapping.Content = append(mapping.Content, textNode(key), value)
		return
	}
	comment := cmp.Or(mapping.Content[i].LineComment, mapping.Content[i+1].LineComment)
	mapping.Content[i].HeadComment = strings.TrimSpace(mapping.Content[i].HeadComment + "\n" + commentsOf(mapping.Content[i+1].Content...))
	mapping.Content[i].LineComment, mapping.Content[i+1] = "", value
	if value.Kind == yaml.SequenceNode && value.Style != yaml.FlowStyle {
		value = mapping.Content[i] // A list that begins on the next line would carry it off.
	}
	value.LineComment = comment
}

// setText removes the key for an empty text, unless it has comments or could be inherited.
func setText(mapping *yaml.Node, key, value string) {
	i := keyIndex(mapping, key)
	if value != "" || keyIndex(mapping, "<<") >= 0 || i >= 0 && commentsOf(mapping.Content[i:i+2]...) != "" {
		set(mapping, key, textNode(value))
	} else if i >= 0 {
		mapping.Content = slices.Delete(mapping.Content, i, i+2)
	}
}

func commentsOf(nodes ...*yaml.Node) string {
	var comments []string
	for _, node := range nodes {
		comments = append(comments, node.HeadComment, node.LineComment, commentsOf(node.Content...), node.FootComment)
	}
	return strings.Join(slices.DeleteFunc(comments, func(comment string) bool { return comment == "" }), "\n")
}

func boxNode(box api.Box) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, n := range box {
		node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatFloat(math.Round(n*1e4)/1e4, 'f', -1, 64)})
	}
	return node
}

// Zone returns a zone as the file had it.
func (d *Draft) Zone(id api.ZoneID) (Zone, error) {
	if i := d.index(id); i >= 0 {
		return d.zones[i], nil
	}
	return Zone{}, api.Mark(api.ErrNotFound, fmt.Errorf("there is no zone %s", id))
}

func (d *Draft) index(id api.ZoneID) int {
	return slices.IndexFunc(d.zones, func(z Zone) bool { return z.ZoneID == id })
}

func (d *Draft) add(id api.ZoneID, box api.Box) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	set(node, "name", textNode(id.Zone))
	set(node, "camera", textNode(id.Camera))
	set(node, "box", boxNode(box))
	d.list.Content = append(d.list.Content, node)
	return node
}

// node writes a zone down if it was only implied.
func (d *Draft) node(id api.ZoneID) (*yaml.Node, error) {
	zone, err := d.Zone(id)
	if err != nil {
		return nil, err
	}
	if zone.Line == 0 {
		return d.add(id, api.Box{0, 0, 1, 1}), nil
	}
	node := d.list.Content[d.index(id)]
	unshare(d.document, node)
	return node, nil
}

// unshare writes out every alias to the zone or a part of it, so that an edit changes no other zone.
func unshare(node, zone *yaml.Node) {
	for _, child := range node.Content {
		unshare(child, zone)
	}
	if node.Alias != nil && (node == zone || contains(zone, node.Alias)) {
		copied := bare(node.Alias)
		copied.HeadComment, copied.LineComment, copied.FootComment = node.HeadComment, node.LineComment, node.FootComment
		*node = *copied
	}
}

func contains(node, part *yaml.Node) bool {
	return node == part || slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return contains(child, part) })
}

// bare returns a copy on one line, without comments or anchors.
func bare(node *yaml.Node) *yaml.Node {
	node = resolved(node)
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Value: node.Value}
	for _, child := range node.Content {
		copied.Style, copied.Content = yaml.FlowStyle, append(copied.Content, bare(child))
	}
	return copied
}

func (d *Draft) checkNewName(id api.ZoneID) error {
	if zone, err := d.Zone(id); err == nil && zone.Line > 0 {
		return api.Mark(api.ErrConflict, fmt.Errorf("there is a zone %s already: choose another name", id))
	}
	return api.Mark(api.ErrInvalid, new(config.Name).UnmarshalText([]byte(id.Zone)))
}

// Add makes a zone. A draft takes one call of Add, Change, SetModel or Remove.
func (d *Draft) Add(camera string, c api.ZoneChange) error {
	if c.Name == nil || c.Box == nil {
		return api.Mark(api.ErrInvalid, errors.New("a zone needs a name and a box"))
	}
	id := api.ZoneID{Camera: camera, Zone: *c.Name}
	if err := d.checkNewName(id); err != nil {
		return err
	}
	// The whole picture gives way to a camera's first zone, unless it has examples to lose.
	whole := api.ZoneID{Camera: camera, Zone: api.WholeZone}
	if zone, err := d.Zone(whole); err == nil && zone.Line == 0 && id != whole && exists(string(d.dir.Examples(whole))) {
		d.add(whole, api.Box{0, 0, 1, 1})
	}
	apply(d.add(id, *c.Box), c)
	return nil
}

// Change renames, retitles or moves a zone.
func (d *Draft) Change(id api.ZoneID, c api.ZoneChange) error {
	node, err := d.node(id)
	if err == nil && c.Name != nil && *c.Name != id.Zone {
		err = d.checkNewName(api.ZoneID{Camera: id.Camera, Zone: *c.Name})
	}
	if err == nil {
		apply(node, c)
	}
	return err
}

func apply(node *yaml.Node, c api.ZoneChange) {
	if c.Name != nil {
		set(node, "name", textNode(*c.Name))
	}
	if c.Title != nil {
		setText(node, "title", *c.Title)
	}
	if c.Active != nil {
		if setText(node, "active", *c.Active); *c.Active == "" {
			setText(node, "device_class", "")
		}
	}
	if c.Box != nil {
		set(node, "box", boxNode(*c.Box))
	}
}

// SetModel takes an empty model for the default one.
func (d *Draft) SetModel(id api.ZoneID, model string) error {
	node, err := d.node(id)
	if err == nil {
		setText(node, "model", model)
	}
	return err
}

// Remove keeps the zone's comments, since nobody can tell which are about it.
func (d *Draft) Remove(id api.ZoneID) error {
	zone, err := d.Zone(id)
	if err != nil {
		return err
	}
	if zone.Line == 0 {
		return api.Mark(api.ErrConflict, errors.New("a camera without zones always has this one: draw another in its place"))
	}
	i := d.index(id)
	unshare(d.document, d.list.Content[i])
	comments := commentsOf(d.list.Content[i])
	d.list.Content = slices.Delete(d.list.Content, i, i+1)
	if i < len(d.list.Content) {
		d.list.Content[i].HeadComment = strings.TrimSpace(comments + "\n" + d.list.Content[i].HeadComment)
	} else {
		d.document.FootComment = strings.TrimSpace(comments + "\n" + d.document.FootComment)
	}
	if len(d.list.Content) == 0 {
		set(d.document.Content[0], "zones", &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle})
	}
	return nil
}

// Finish returns the zones after the edit, and a function that saves them.
func (d *Draft) Finish() (zones []Zone, save func() error, err error) {
	content := bytes.NewBufferString(d.preamble)
	encoder := yaml.NewEncoder(content)
	encoder.SetIndent(2)
	if err := cmp.Or(encoder.Encode(d.document), encoder.Close()); err != nil {
		return nil, nil, err
	}
	zones, err = d.dir.ParseZones(content.String(), d.cameras)
	return zones, func() error {
		linked, _ := filepath.EvalSymlinks(d.dir.ZonesFile()) // Fails for a file that is yet to be made.
		return WriteFile(cmp.Or(linked, d.dir.ZonesFile()), content.Bytes())
	}, err
}
