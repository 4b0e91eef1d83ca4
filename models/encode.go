package models

import (
	"fmt"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
)

type offset = flatbuffers.UOffsetT

type encoder struct {
	*flatbuffers.Builder
	indices                 map[*Tensor]int32
	tensors, buffers, codes []offset
}

// Encode returns the graph as a .tflite file. Equal graphs give equal bytes.
func (g *Graph) Encode() ([]byte, error) {
	card, err := encodeCard(g.Card)
	if err != nil {
		return nil, fmt.Errorf("writing labels and recipe: %w", err)
	}
	e := &encoder{Builder: flatbuffers.NewBuilder(g.constantBytes() + 1<<18), indices: map[*Tensor]int32{}}
	// The builder works backwards, so this keeps the end of the file for the archive, without a copy of all the rest.
	archiveBytes := len(g.Card.labelsArchive(0))
	e.Prep(1, archiveBytes)
	e.Pad(archiveBytes)
	e.buffer(nil) // The schema reserves buffer 0 for tensors without data.

	inputs := e.tensorList(g.Input)
	ops := make([]offset, len(g.Ops))
	for i, op := range g.Ops {
		if ops[i], err = e.op(op); err != nil {
			return nil, err
		}
	}
	outputs := e.tensorList(g.Outputs...)
	tensors, opList := e.CreateVectorOfTables(e.tensors), e.CreateVectorOfTables(ops)
	e.StartObject(maxSlots)
	e.PrependUOffsetTSlot(subgraphTensors, tensors, 0)
	e.PrependUOffsetTSlot(subgraphInputs, inputs, 0)
	e.PrependUOffsetTSlot(subgraphOutputs, outputs, 0)
	e.PrependUOffsetTSlot(subgraphOps, opList, 0)
	subgraphs := e.CreateVectorOfTables([]offset{e.EndObject()})

	entries := []offset{e.entry(cardEntry, card)}
	if len(g.Outputs) == 1 {
		entries = append(entries, e.entry(metadataEntry, g.Card.describe()))
	}
	metadata := e.CreateVectorOfTables(entries)

	codes, buffers := e.CreateVectorOfTables(e.codes), e.CreateVectorOfTables(e.buffers)
	e.StartObject(maxSlots)
	e.PrependUint32Slot(modelVersion, schemaVersion, 0)
	e.PrependUOffsetTSlot(modelCodes, codes, 0)
	e.PrependUOffsetTSlot(modelSubgraphs, subgraphs, 0)
	e.PrependUOffsetTSlot(modelBuffers, buffers, 0)
	e.PrependUOffsetTSlot(modelMetadata, metadata, 0)
	e.FinishWithFileIdentifier(e.EndObject(), []byte(fileIdentifier))
	data := e.FinishedBytes()
	copy(data[len(data)-archiveBytes:], g.Card.labelsArchive(len(data)-archiveBytes))
	return data, nil
}

func (e *encoder) entry(name string, content []byte) offset {
	buffer, named := e.buffer(content), e.CreateString(name)
	e.StartObject(maxSlots)
	e.PrependUOffsetTSlot(metadataName, named, 0)
	e.PrependUint32Slot(metadataBuffer, buffer, 0)
	return e.EndObject()
}

func (g *Graph) constantBytes() (n int) {
	for _, op := range g.Ops {
		for _, t := range op.Inputs {
			n += len(t.Data)
		}
	}
	return n
}

func (e *encoder) op(op *Op) (offset, error) {
	found := slices.IndexFunc(opSchemas, func(s opSchema) bool { return s.kind == op.Kind })
	if found < 0 {
		return 0, fmt.Errorf("%s: .tflite has no %s operation", op.Output.Name, op.Kind)
	}
	schema := opSchemas[found]

	e.StartObject(maxSlots)
	e.PrependInt8Slot(codeShort, int8(schema.code), 0)
	e.PrependInt32Slot(codeLong, schema.code, 0)
	if op.Inputs[0].Type == Int8 {
		e.PrependInt32Slot(codeVersion, schema.int8Version, 1)
	}
	if op.Inputs[0].Type == Float16 {
		e.PrependInt32Slot(codeVersion, float16Version, 1)
	}
	e.codes = append(e.codes, e.EndObject())

	inputs, outputs, options := e.tensorList(op.Inputs...), e.tensorList(op.Output), e.options(op, schema)
	e.StartObject(maxSlots)
	e.PrependUint32Slot(opCode, uint32(len(e.codes)-1), 0)
	e.PrependUOffsetTSlot(opInputs, inputs, 0)
	e.PrependUOffsetTSlot(opOutputs, outputs, 0)
	e.PrependByteSlot(opOptionsType, schema.optionsType, 0)
	e.PrependUOffsetTSlot(opOptions, options, 0)
	return e.EndObject(), nil
}

func (e *encoder) options(op *Op, schema opSchema) offset {
	e.StartObject(maxSlots)
	for _, slot := range schema.padding {
		if !op.Same {
			e.PrependByteSlot(slot, paddingValid, 0)
		}
	}
	for _, slot := range schema.stride {
		e.PrependInt32Slot(slot, int32(op.Stride), 0)
	}
	for _, slot := range schema.window {
		e.PrependInt32Slot(slot, int32(op.Window), 0)
	}
	for _, slot := range schema.activation {
		if op.ReLU {
			e.PrependByteSlot(slot, activationReLU, 0)
		}
	}
	for _, slot := range schema.channelAxis {
		e.PrependInt32Slot(slot, 3, 0)
	}
	for _, slot := range schema.alwaysSet {
		e.PrependBoolSlot(slot, true, false)
	}
	return e.EndObject()
}

// tensorList writes the tensors that are new, and returns a vector of all their indices.
func (e *encoder) tensorList(tensors ...*Tensor) offset {
	indices := make([]int32, len(tensors))
	for i, t := range tensors {
		if _, written := e.indices[t]; !written {
			e.indices[t] = int32(len(e.tensors))
			e.tensors = append(e.tensors, e.tensor(t))
		}
		indices[i] = e.indices[t]
	}
	return vector(e, indices, 4, e.PrependInt32)
}

func (e *encoder) tensor(t *Tensor) offset {
	var buffer uint32
	if t.Data != nil {
		buffer = e.buffer(t.Data)
	}
	var quantization offset
	if t.Scales != nil {
		scales := vector(e, t.Scales, 4, e.PrependFloat32)
		zeroPoints := vector(e, slices.Repeat([]int64{int64(t.ZeroPoint)}, len(t.Scales)), 8, e.PrependInt64)
		e.StartObject(maxSlots)
		e.PrependUOffsetTSlot(quantizationScales, scales, 0)
		e.PrependUOffsetTSlot(quantizationZeroPoints, zeroPoints, 0)
		quantization = e.EndObject()
	}
	name := e.CreateString(t.Name)
	shape := vector(e, t.Shape, 4, func(side int) { e.PrependInt32(int32(side)) })
	e.StartObject(maxSlots)
	e.PrependUOffsetTSlot(tensorShape, shape, 0)
	e.PrependByteSlot(tensorType, byte(t.Type), 0)
	e.PrependUint32Slot(tensorBuffer, buffer, 0)
	e.PrependUOffsetTSlot(tensorName, name, 0)
	e.PrependUOffsetTSlot(tensorQuantization, quantization, 0)
	return e.EndObject()
}

// buffer stores data and returns its index.
func (e *encoder) buffer(data []byte) uint32 {
	var contents offset
	if data != nil {
		e.Prep(dataAlignment, len(data))
		contents = e.CreateByteVector(data)
	}
	e.StartObject(maxSlots)
	e.PrependUOffsetTSlot(bufferData, contents, 0)
	e.buffers = append(e.buffers, e.EndObject())
	return uint32(len(e.buffers) - 1)
}

func vector[T any](e *encoder, values []T, size int, prepend func(T)) offset {
	e.StartVector(size, len(values), size)
	for _, value := range slices.Backward(values) {
		prepend(value)
	}
	return e.EndVector(len(values))
}
