package models

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
)

var errDamaged = errors.New("the file is cut off or damaged; copy it again, or make it again with `edged quantize`")

// Decode reads a .tflite file that Encode wrote. The graph's constants point into data.
func Decode(data []byte) (g *Graph, err error) {
	if len(data) < 8 || !flatbuffers.BufferHasIdentifier(data, fileIdentifier) {
		return nil, errors.New("not a .tflite model; make one with `edged quantize`")
	}
	// FlatBuffers for Go has no verifier: an offset that leaves the file shows as a failed bounds check.
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case runtime.Error:
			g, err = nil, errDamaged
		default:
			panic(failure)
		}
	}()
	model := table{flatbuffers.Table{Bytes: slices.Clip(data), Pos: flatbuffers.GetUOffsetT(data)}}
	var buffers [][]byte
	for _, buffer := range model.tables(modelBuffers) {
		buffers = append(buffers, buffer.vector(bufferData, 1))
	}
	g = &Graph{}
	if g.Card, err = readCard(model, buffers); err != nil {
		return nil, err
	}
	if err := g.readSubgraph(model.tables(modelSubgraphs)[0], model.tables(modelCodes), buffers); err != nil {
		return nil, err
	}
	return g, nil
}

func readCard(model table, buffers [][]byte) (Card, error) {
	for _, entry := range model.tables(modelMetadata) {
		if string(entry.vector(metadataName, 1)) == cardEntry {
			return decodeCard(buffers[entry.int(metadataBuffer)])
		}
	}
	return Card{}, errors.New("it does not carry edged's labels and input recipe; make a model that does with `edged quantize`")
}

func (g *Graph) readSubgraph(subgraph table, codes []table, buffers [][]byte) error {
	var tensors []*Tensor
	for _, stored := range subgraph.tables(subgraphTensors) {
		tensors = append(tensors, readTensor(stored, buffers))
	}
	list := func(t table, slot int) (result []*Tensor) {
		for _, index := range t.ints(slot) {
			result = append(result, tensors[index])
		}
		return result
	}
	g.Input, g.Outputs = list(subgraph, subgraphInputs)[0], list(subgraph, subgraphOutputs)
	for _, stored := range subgraph.tables(subgraphOps) {
		op, err := readOp(stored, int32(codes[stored.int(opCode)].int(codeLong)))
		if err != nil {
			return err
		}
		op.Inputs, op.Output = list(stored, opInputs), list(stored, opOutputs)[0]
		g.Ops = append(g.Ops, op)
	}
	return nil
}

func readTensor(stored table, buffers [][]byte) *Tensor {
	t := &Tensor{
		Name:  string(stored.vector(tensorName, 1)),
		Type:  Type(stored.byte(tensorType)),
		Shape: stored.ints(tensorShape),
		Data:  buffers[stored.int(tensorBuffer)],
	}
	if quantization, present := stored.child(tensorQuantization); present {
		for scale := range slices.Chunk(quantization.vector(quantizationScales, 4), 4) {
			t.Scales = append(t.Scales, flatbuffers.GetFloat32(scale))
		}
		t.ZeroPoint = int(flatbuffers.GetInt64(quantization.vector(quantizationZeroPoints, 8)))
	}
	return t
}

func readOp(stored table, code int32) (*Op, error) {
	found := slices.IndexFunc(opSchemas, func(s opSchema) bool { return s.code == code })
	if found < 0 {
		return nil, fmt.Errorf("it uses TFLite operator %d, which this edged does not know: upgrade edged", code)
	}
	schema := opSchemas[found]
	op := &Op{Kind: schema.kind}
	options, _ := stored.child(opOptions)
	for _, slot := range schema.padding {
		op.Same = options.byte(slot) != paddingValid
	}
	for _, slot := range schema.stride {
		op.Stride = options.int(slot)
	}
	for _, slot := range schema.window {
		op.Window = options.int(slot)
	}
	for _, slot := range schema.activation {
		op.ReLU = options.byte(slot) == activationReLU
	}
	return op, nil
}
