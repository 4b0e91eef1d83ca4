package models

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"slices"
	"strings"

	flatbuffers "github.com/google/flatbuffers/go"
)

// TFLite's standard metadata (schema 1.0.0) is a FlatBuffer in this entry. The files that it names are in a zip
// archive at the end of the model. Fields are slot numbers.
const (
	metadataEntry      = "TFLITE_METADATA"
	metadataIdentifier = "M001"
)

const describedName, describedSubgraphs, describedParser = 0, 3, 7

const describedInputs, describedOutputs = 2, 3

const describedContent, describedUnits, describedFiles = 3, 4, 6

const unionKind, unionValue = 0, 1

const normalizationMean, normalizationStd, imageColours, fileName, fileKind = 0, 1, 0, 0, 2

const kindFeatures, kindImage, kindNormalization, coloursRGB, kindAxisLabels = 1, 2, 1, 1, 2

const (
	labelsFile = "labels.txt"
	// cardFile is what Pack adds to the archive.
	cardFile      = "edged.json"
	maxPackedFile = 16 << 20
)

// Metadata is what a model says of itself in the standard way. Each part may be missing.
type Metadata struct {
	Name   string
	Recipe *Recipe
	// Labels is the content of a label file.
	Labels []byte
	// Packed is the card that Pack has added.
	Packed *Card
}

func readMetadata(described, model []byte) (m Metadata, err error) {
	var labelsName string
	if described != nil {
		m.Name = string(root(described).vector(describedName, 1))
		if subgraphs := root(described).tables(describedSubgraphs); len(subgraphs) > 0 {
			m.Recipe, labelsName = describedRecipe(subgraphs[0].tables(describedInputs)), describedLabels(subgraphs[0].tables(describedOutputs))
		}
	}
	var texts []*zip.File
	for _, file := range packedFiles(model) {
		if file.Name == cardFile {
			data, err := unpack(file)
			card, cardErr := decodeCard(data)
			m.Packed = &card
			return m, cmp.Or(err, cardErr)
		}
		if file.Name == labelsName || labelsName == "" && path.Ext(file.Name) == ".txt" && strings.Contains(strings.ToLower(file.Name), "label") {
			texts = append(texts, file)
		}
	}
	if len(texts) == 1 {
		m.Labels, err = unpack(texts[0])
	}
	return m, err
}

func describedRecipe(inputs []table) *Recipe {
	if len(inputs) == 0 {
		return nil
	}
	for _, unit := range inputs[0].tables(describedUnits) {
		options, present := unit.child(unionValue)
		if !present || unit.byte(unionKind) != kindNormalization {
			continue
		}
		// One value stands for all channels.
		var r Recipe
		mean, std := options.vector(normalizationMean, 4), options.vector(normalizationStd, 4)
		for i := range r.Mean {
			r.Mean[i], r.Std[i] = flatbuffers.GetFloat32(mean[4*i%len(mean):])/255, flatbuffers.GetFloat32(std[4*i%len(std):])/255
		}
		return &r
	}
	return nil
}

func describedLabels(outputs []table) string {
	if len(outputs) > 0 {
		for _, file := range outputs[0].tables(describedFiles) {
			if file.byte(fileKind) == kindAxisLabels {
				return string(file.vector(fileName, 1))
			}
		}
	}
	return ""
}

func packedFiles(model []byte) []*zip.File {
	archive, err := zip.NewReader(bytes.NewReader(model), int64(len(model)))
	if err != nil {
		return nil
	}
	return archive.File
}

func unpack(file *zip.File) (data []byte, err error) {
	content, err := file.Open()
	if err == nil && file.UncompressedSize64 <= maxPackedFile {
		data, err = io.ReadAll(content)
	}
	if err != nil || data == nil {
		return nil, fmt.Errorf("%w: its packed file %q is unreadable", errDamaged, file.Name)
	}
	return data, nil
}

// archive returns a zip archive for the given place in a file. It is not compressed, as TFLite's readers require.
func archive(at int, keep []*zip.File, name string, content []byte) []byte {
	var data bytes.Buffer
	w := zip.NewWriter(&data) // Writing to memory cannot fail.
	w.SetOffset(int64(at))
	for _, file := range keep {
		_ = w.Copy(file)
	}
	file, _ := w.CreateRaw(&zip.FileHeader{
		Name: name, CRC32: crc32.ChecksumIEEE(content), CompressedSize64: uint64(len(content)), UncompressedSize64: uint64(len(content)),
	})
	_, _ = file.Write(content)
	_ = w.Close()
	return data.Bytes()
}

// Pack returns someone else's model with a card added. Other programs read it as before.
func Pack(model []byte, card Card) ([]byte, error) {
	encoded, err := encodeCard(card)
	others := slices.DeleteFunc(packedFiles(model), func(file *zip.File) bool { return file.Name == cardFile })
	return slices.Concat(model, archive(len(model), others, cardFile, encoded)), err
}

// labelsArchive has a line for each logit.
func (c Card) labelsArchive(at int) []byte {
	lines := slices.Clone(c.Labels)
	if c.HasUnknown {
		lines = append(lines, "unknown")
	}
	for i := range lines {
		lines[i] = strings.NewReplacer("\n", " ", "\r", " ").Replace(lines[i]) + "\n"
	}
	return archive(at, nil, labelsFile, []byte(strings.Join(lines, "")))
}

// describe returns the card as standard metadata.
func (c Card) describe() []byte {
	b := &encoder{Builder: flatbuffers.NewBuilder(0)}
	// object takes what must be written before it, by slot, and one byte.
	object := func(children map[int]offset, byteSlot int, value byte) offset {
		b.StartObject(maxSlots)
		for slot := range maxSlots {
			b.PrependUOffsetTSlot(slot, children[slot], 0)
		}
		b.PrependByteSlot(byteSlot, value, 0)
		return b.EndObject()
	}
	plain := func(children map[int]offset) offset { return object(children, 0, 0) }
	union := func(kind byte, value offset) offset {
		return object(map[int]offset{unionValue: value}, unionKind, kind)
	}
	list := func(item offset) offset { return b.CreateVectorOfTables([]offset{item}) }
	levels := func(fractions [3]float32) offset {
		return vector(b, fractions[:], 4, func(fraction float32) { b.PrependFloat32(255 * fraction) })
	}
	normalization := plain(map[int]offset{normalizationMean: levels(c.Recipe.Mean), normalizationStd: levels(c.Recipe.Std)})
	input := plain(map[int]offset{
		describedName: b.CreateString("image"), describedContent: union(kindImage, object(nil, imageColours, coloursRGB)),
		describedUnits: list(union(kindNormalization, normalization)),
	})
	output := plain(map[int]offset{
		describedName: b.CreateString("logits"), describedContent: union(kindFeatures, plain(nil)),
		describedFiles: list(object(map[int]offset{fileName: b.CreateString(labelsFile)}, fileKind, kindAxisLabels)),
	})
	b.FinishWithFileIdentifier(plain(map[int]offset{
		describedName: b.CreateString(c.Origin), describedParser: b.CreateString("1.0.0"),
		describedSubgraphs: list(plain(map[int]offset{describedInputs: list(input), describedOutputs: list(output)})),
	}), []byte(metadataIdentifier))
	return b.FinishedBytes()
}
