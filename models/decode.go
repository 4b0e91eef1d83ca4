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
func Decode(data []byte) (*Graph, error) {
	g := &Graph{}
	err := readModel(data, func(model table, buffers [][]byte) (err error) {
		card := entry(model, buffers, cardEntry)
		if card == nil {
			return errors.New("edged did not write it; make a model with `edged quantize`")
		}
		if g.Card, err = decodeCard(card); err != nil {
			return err
		}
		return g.readSubgraph(model.tables(modelSubgraphs)[0], model.tables(modelCodes), buffers)
	})
	if err != nil {
		return nil, err
	}
	return g, nil
}

func readModel(data []byte, read func(model table, buffers [][]byte) error) (err error) {
	if len(data) < 8 || !flatbuffers.BufferHasIdentifier(data, fileIdentifier) {
		return errors.New("not a .tflite model; make one with `edged quantize`")
	}
	// FlatBuffers for Go has no verifier: an offset that leaves the file shows as a failed bounds check.
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case runtime.Error:
			err = errDamaged
		default:
			panic(failure)
		}
	}()
	model := root(data)
	var buffers [][]byte
	for _, buffer := range model.tables(modelBuffers) {
		buffers = append(buffers, buffer.vector(bufferData, 1))
	}
	return read(model, buffers)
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
		if zeroPoints := quantization.vector(quantizationZeroPoints, 8); len(zeroPoints) > 0 {
			t.ZeroPoint = int(flatbuffers.GetInt64(zeroPoints))
		}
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
