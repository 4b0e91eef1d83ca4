// Package onnx reads the graph of a convolutional classifier from an ONNX file.
package onnx

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"edged/models"
	"edged/quantize/network"
	"edged/quantize/weights"
)

// value is an activation, a weights.Tensor, integers, or scores.
type value any

// activation is a tensor of the graph being built, and how ONNX sees it.
type activation struct {
	*models.Tensor
	// flat says that ONNX has it as [1, length], and not as [1, channels, height, width].
	flat bool
	// rowStep, if above one, is a slice of the rows that waits for that of the columns.
	rowStep int
}

// scores are logits behind a softmax or sigmoid, which edged takes itself.
type scores struct{ logits *models.Tensor }

// Model is an ONNX file that has one picture as its input.
type Model struct {
	// Height and Width are zero if the file leaves them open.
	Height, Width int

	graph message
	input string
}

// Open reads a file's outline. The model points into data.
func Open(data []byte) (*Model, error) {
	m := &Model{graph: message{data, new(error)}.child(modelGraph)}
	stored := map[string]bool{}
	for tensor := range m.graph.all(graphInitializer) {
		stored[tensor.text(tensorName)] = true
	}
	inputs, shape := 0, []int{}
	for input := range m.graph.all(graphInput) {
		if name := input.text(infoName); !stored[name] {
			m.input, inputs, shape = name, inputs+1, nil
			for side := range input.child(infoType).child(typeTensor).child(tensorTypeShape).all(shapeDim) {
				shape = append(shape, max(0, side.int(dimensionValue)))
			}
		}
	}
	switch outputs := len(m.graph.texts(graphOutput)); {
	case *m.graph.err != nil || m.graph.data == nil:
		return nil, errDamaged
	case inputs != 1 || outputs != 1:
		return nil, fmt.Errorf("it has %d inputs and %d outputs, and a classifier has one of each", inputs, outputs)
	case len(shape) != 4 || shape[1] != 3 && shape[1] != 0:
		return nil, fmt.Errorf("its input has the shape %v, and edged reads [batch, 3, height, width]", shape)
	}
	if min(shape[2], shape[3]) > 0 {
		m.Height, m.Width = shape[2], shape[3]
	}
	return m, m.checkOperations()
}

// Normalizes reports whether the graph itself shifts or scales the picture first.
func (m *Model) Normalizes() bool {
	for stored := range m.graph.all(graphNode) {
		if slices.Contains(stored.texts(nodeInput), m.input) && slices.Contains([]string{"Add", "Sub", "Mul", "Div"}, stored.text(nodeType)) {
			return true
		}
	}
	return false
}

type reader struct {
	*network.Builder
	values map[string]value
	beside func(name string) ([]byte, error)
}

// Graph builds the network for pictures of a size. beside reads a file from the model's folder.
func (m *Model) Graph(height, width int, beside func(name string) ([]byte, error)) (*models.Graph, error) {
	r := &reader{Builder: network.NewBuilder(height, width), beside: beside}
	r.values = map[string]value{m.input: activation{Tensor: r.Input()}}
	for stored := range m.graph.all(graphInitializer) {
		name := stored.text(tensorName)
		constant, err := r.constant(name, stored)
		if err != nil {
			return nil, err
		}
		r.values[name] = constant
	}
	for stored := range m.graph.all(graphNode) {
		if err := r.read(stored); err != nil {
			return nil, err
		}
	}
	if *m.graph.err != nil {
		return nil, errDamaged
	}
	switch output := r.values[m.graph.child(graphOutput).text(infoName)].(type) {
	case activation:
		return r.Finish(output.Tensor)
	case scores:
		return r.Finish(output.logits)
	}
	return nil, errors.New("its output is not computed from the picture")
}

// checkOperations names all the operations that edged lacks at once, and any weights that no operation takes.
func (m *Model) checkOperations() error {
	lacking, used := map[string]bool{}, map[string]bool{}
	for stored := range m.graph.all(graphNode) {
		kind, domain := stored.text(nodeType), stored.text(nodeDomain)
		if domain != "" && domain != "ai.onnx" {
			kind = domain + "." + kind
		}
		if operations[kind] == nil {
			lacking[kind] = true
		}
		for _, name := range stored.texts(nodeInput) {
			used[name] = true
		}
	}
	if len(lacking) > 0 {
		return fmt.Errorf("it uses operations that edged does not support: %.200s", strings.Join(slices.Sorted(maps.Keys(lacking)), ", "))
	}
	for stored := range m.graph.all(graphInitializer) {
		if name := stored.text(tensorName); !used[name] && floatTypes[stored.int(tensorType)] != "" {
			return fmt.Errorf("tensor %s has no place in the network", name)
		}
	}
	return nil
}

func (r *reader) read(stored message) error {
	kind, outputs := stored.text(nodeType), stored.texts(nodeOutput)
	if len(outputs) == 0 {
		return errDamaged
	}
	n := &node{reader: r, name: stored.text(nodeName), attributes: map[string]message{}}
	if n.name == "" {
		n.name = outputs[0]
	}
	for attribute := range stored.all(nodeAttribute) {
		n.attributes[attribute.text(attributeName)] = attribute
	}
	for _, name := range stored.texts(nodeInput) {
		input, known := r.values[name]
		n.require(known || name == "", "its input %s comes from nowhere", name)
		n.inputs = append(n.inputs, input)
	}
	if n.err == nil {
		r.values[outputs[0]] = operations[kind](n)
	}
	if n.err != nil {
		return fmt.Errorf("%s %s: %w", kind, n.name, n.err)
	}
	return r.Err()
}

// node is one operation being read. It keeps its first error, and its accessors then return harmless values.
type node struct {
	*reader
	name       string
	inputs     []value
	attributes map[string]message
	err        error
}

// require records an error unless ok, and reports whether all is well so far.
func (n *node) require(ok bool, format string, arguments ...any) bool {
	if !ok && n.err == nil {
		n.err = fmt.Errorf(format, arguments...)
	}
	return n.err == nil
}

// input returns nil for one that is left out.
func (n *node) input(index int) value {
	if index < len(n.inputs) {
		return n.inputs[index]
	}
	return nil
}

func (n *node) activation(index int) activation {
	x, ok := n.input(index).(activation)
	if !n.require(ok && x.rowStep <= 1, "its input %d is not an activation that edged can follow", index) {
		return activation{Tensor: n.Input()}
	}
	return x
}

// featureMap is an activation that ONNX has in four dimensions.
func (n *node) featureMap(index int) *models.Tensor {
	x := n.activation(index)
	n.require(!x.flat, "its input %d is flat", index)
	return x.Tensor
}

func (n *node) weights(index int) weights.Tensor {
	t, ok := n.input(index).(weights.Tensor)
	n.require(ok, "its input %d is not stored weights, which edged does not support", index)
	return t
}

func (n *node) optionalWeights(index int) *weights.Tensor {
	if n.input(index) == nil {
		return nil
	}
	return new(n.weights(index))
}

func (n *node) int(attribute string, absent int) int {
	if stored, found := n.attributes[attribute]; found {
		return stored.int(attributeInt)
	}
	return absent
}

func (n *node) float(attribute string, absent float32) float32 {
	if stored, found := n.attributes[attribute]; found {
		return stored.float(attributeFloat)
	}
	return absent
}

func (n *node) text(attribute string) string { return n.attributes[attribute].text(attributeText) }

func (n *node) ints(attribute string, absent ...int) []int {
	if stored, found := n.attributes[attribute]; found {
		return stored.ints(attributeInts)
	}
	return absent
}

// list returns numbers that older operator sets give as an attribute, and newer ones as an input.
func (n *node) list(attribute string, index int, absent ...int) []int {
	if n.input(index) == nil {
		return n.ints(attribute, absent...)
	}
	return n.integers(index).values
}

func (n *node) integers(index int) integers {
	numbers, ok := n.input(index).(integers)
	n.require(ok, "its input %d is not a list of whole numbers, which edged does not support", index)
	return numbers
}
