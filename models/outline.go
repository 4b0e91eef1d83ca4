package models

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	flatbuffers "github.com/google/flatbuffers/go"
)

// UInt8 is an element type of other people's models.
const UInt8 Type = 3

// Outline is what can be read from any .tflite file, whatever its operations.
type Outline struct {
	// Own says that edged wrote it, so Decode can read it.
	Own             bool
	Inputs, Outputs []*Tensor
	// Operations counts each operator, by TFLite's name. Custom lists those that are not TFLite's own.
	Operations map[string]int
	Custom     []string
	// Probabilities says that the first output has been through a softmax or a sigmoid.
	Probabilities bool
	Metadata      Metadata
}

// ReadOutline reads a .tflite file. The result points into data.
func ReadOutline(data []byte) (o Outline, err error) {
	err = readModel(data, func(model table, buffers [][]byte) error {
		subgraph := model.tables(modelSubgraphs)[0]
		tensors := subgraph.tables(subgraphTensors)
		for _, index := range subgraph.ints(subgraphInputs) {
			o.Inputs = append(o.Inputs, readTensor(tensors[index], buffers))
		}
		for _, index := range subgraph.ints(subgraphOutputs) {
			o.Outputs = append(o.Outputs, readTensor(tensors[index], buffers))
		}
		o.readOperations(subgraph, model.tables(modelCodes))
		o.Own = entry(model, buffers, cardEntry) != nil
		var err error
		o.Metadata, err = readMetadata(entry(model, buffers, metadataEntry), data)
		if o.Own {
			return nil // Its card has all that the metadata has.
		}
		return err
	})
	return o, err
}

func (o *Outline) readOperations(subgraph table, codes []table) {
	type step struct {
		name  string
		input int
	}
	o.Operations = map[string]int{}
	madeBy := map[int]step{}
	for _, op := range subgraph.tables(subgraphOps) {
		name, custom := operatorName(codes[op.int(opCode)])
		if o.Operations[name]++; custom && o.Operations[name] == 1 {
			o.Custom = append(o.Custom, name)
		}
		if inputs, outputs := op.ints(opInputs), op.ints(opOutputs); len(inputs) > 0 && len(outputs) > 0 {
			madeBy[outputs[0]] = step{name, inputs[0]}
		}
	}
	last := madeBy[subgraph.ints(subgraphOutputs)[0]]
	keepsValues := []string{"QUANTIZE", "DEQUANTIZE", "RESHAPE", "SQUEEZE", "CAST"}
	for steps := 0; steps < len(madeBy) && slices.Contains(keepsValues, last.name); steps++ {
		last = madeBy[last.input]
	}
	o.Probabilities = last.name == "SOFTMAX" || last.name == "LOGISTIC" || last.name == "DIV" && madeBy[last.input].name == "EXP"
}

// CheckClassifier refuses, by name, what is not a classifier of pictures that LiteRT can run by itself.
func (o Outline) CheckClassifier() error {
	isList := func(t *Tensor) bool { return len(t.Shape) > 0 && t.Len() == slices.Max(t.Shape) }
	switch {
	case slices.Contains(o.Custom, "edgetpu-custom-op"):
		return errors.New("it is compiled for a Coral Edge TPU: use the file that it was compiled from, usually the same name without _edgetpu")
	case slices.Contains(o.Custom, "TFLite_Detection_PostProcess"):
		return errors.New("it is an object detector, and edged runs classifiers: draw a zone round the place, and use `edged teach`")
	case len(o.Custom) > 0:
		return fmt.Errorf("it needs the custom operator %q: convert it again with only TFLite's own", strings.Join(o.Custom, ", "))
	case len(o.Inputs) != 1:
		return fmt.Errorf("it has %d inputs, and a classifier of pictures has one", len(o.Inputs))
	case len(o.Outputs) != 1 || !isList(o.Outputs[0]):
		var shapes [][]int
		for _, t := range o.Outputs {
			shapes = append(shapes, t.Shape)
		}
		return fmt.Errorf("it looks like a detector or a segmenter, with outputs of the shapes %v, and edged runs classifiers, which give one list of scores", shapes)
	}
	return nil
}

// entry returns the content of a metadata entry, or nil.
func entry(model table, buffers [][]byte, name string) []byte {
	for _, e := range model.tables(modelMetadata) {
		if string(e.vector(metadataName, 1)) == name {
			return buffers[e.int(metadataBuffer)]
		}
	}
	return nil
}

func root(data []byte) table {
	return table{flatbuffers.Table{Bytes: slices.Clip(data), Pos: flatbuffers.GetUOffsetT(data)}}
}
