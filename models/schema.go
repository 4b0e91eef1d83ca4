package models

// The parts of TensorFlow Lite's FlatBuffers schema (version 3) that edged uses. Fields are slot numbers.

const (
	fileIdentifier = "TFL3"
	schemaVersion  = 3
	dataAlignment  = 16
)

const modelVersion, modelCodes, modelSubgraphs, modelBuffers, modelMetadata = 0, 1, 2, 4, 6

const subgraphTensors, subgraphInputs, subgraphOutputs, subgraphOps = 0, 1, 2, 3

const tensorShape, tensorType, tensorBuffer, tensorName, tensorQuantization = 0, 1, 2, 3, 4

const quantizationScales, quantizationZeroPoints = 2, 3

const opCode, opInputs, opOutputs, opOptionsType, opOptions = 0, 1, 2, 3, 4

const codeShort, codeVersion, codeLong = 0, 2, 3

const metadataName, metadataBuffer = 0, 1

const bufferData = 0

// maxSlots is more than any of the tables above has.
const maxSlots = 8

const (
	paddingValid   = 1
	activationReLU = 1
)

// float16Version is the first version of DEQUANTIZE that takes float16.
const float16Version = 3

// opSchema maps a Kind to its builtin operator. Each slot list is empty if the options lack that field,
// and has two entries if the field comes as width and height.
type opSchema struct {
	kind        Kind
	code        int32
	int8Version int32
	optionsType byte

	padding, stride, window, activation []int
	// alwaysSet has the flags that are true in every such operation.
	alwaysSet []int
	// channelAxis has the fields that name the axis of the channels.
	channelAxis []int
}

var opSchemas = []opSchema{
	{kind: Conv, code: 3, int8Version: 3, optionsType: 1, padding: []int{0}, stride: []int{1, 2}, activation: []int{3}},
	{kind: Dense, code: 9, int8Version: 4, optionsType: 8, activation: []int{0}},
	{kind: Add, code: 0, int8Version: 2, optionsType: 11, activation: []int{0}},
	{
		kind: MaxPool, code: 17, int8Version: 2, optionsType: 5,
		padding: []int{0}, stride: []int{1, 2}, window: []int{3, 4}, activation: []int{5},
	},
	{
		kind: AveragePool, code: 1, int8Version: 2, optionsType: 5,
		padding: []int{0}, stride: []int{1, 2}, window: []int{3, 4}, activation: []int{5},
	},
	{kind: Concat, code: 2, int8Version: 2, optionsType: 10, channelAxis: []int{0}},
	{kind: Quantize, code: 114, int8Version: 2},
	{kind: Reshape, code: 22, int8Version: 1},
	{kind: Pad, code: 34, int8Version: 2, optionsType: 22},
	{kind: Mean, code: 40, int8Version: 2, optionsType: 27},
	{kind: SpaceToDepth, code: 26, int8Version: 2, optionsType: 19, window: []int{0}},
	{kind: Dequantize, code: 6, int8Version: 2, optionsType: 38},
	{kind: Mul, code: 18, int8Version: 2, optionsType: 21, activation: []int{0}},
	{kind: Rsqrt, code: 76, int8Version: 2},
	{kind: Max, code: 82, int8Version: 2, optionsType: 27, alwaysSet: []int{0}},
}
