package weights

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"strings"
)

// legacyMagic is the number that a file from before PyTorch 1.6 begins with.
const legacyMagic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"

func damaged(err error) error {
	return fmt.Errorf("the PyTorch file is cut off or damaged (%w): download or save it again", err)
}

// readTorchZip reads what torch.save writes: an uncompressed archive of one pickle and a file for each storage.
func readTorchZip(data []byte) ([]Tensor, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, damaged(err)
	}
	files, total := map[string][]byte{}, uint64(0)
	for _, file := range archive.File {
		_, name, _ := strings.Cut(file.Name, "/")
		if path.Base(name) == "constants.pkl" || name == "archive_format" {
			return nil, errors.New("a TorchScript or torch.export program: save the model's state_dict(), or export it to ONNX")
		}
		if file.Method != zip.Store {
			return nil, errors.New("a compressed archive, which torch.save does not write: unpack it")
		}
		start, err := file.DataOffset()
		size := file.CompressedSize64
		if total += size; err != nil || start < 0 || max(size, total, uint64(start), uint64(start)+size) > uint64(len(data)) {
			return nil, damaged(errCutOff)
		}
		files[name] = data[start:][:size]
		// PyTorch can be told to write no checksums.
		if file.CRC32 != 0 && file.CRC32 != crc32.ChecksumIEEE(files[name]) {
			return nil, damaged(fmt.Errorf("%s fails its checksum", name))
		}
	}
	if string(files["byteorder"]) == "big" {
		return nil, errors.New("saved on a big-endian computer: save it as safetensors")
	}
	content, err := unpickle(files["data.pkl"])
	if err != nil {
		return nil, damaged(err)
	}
	return readStateDict(content.value, func(key string) []byte { return files["data/"+key] })
}

// readTorchLegacy reads five pickles (magic, version, system, content, storage keys), and then the storages.
func readTorchLegacy(data []byte) (tensors []Tensor, err error) {
	var pickles [5]unpickled
	for i := range pickles {
		if pickles[i], err = unpickle(data); err != nil {
			return nil, damaged(err)
		}
		data = data[pickles[i].length:]
	}
	content, keys := pickles[3], items(pickles[4].value)
	storages := map[string][]byte{}
	for _, key := range keys {
		// A storage begins with its number of elements. Only the pickle tells their size.
		name, _ := key.(string)
		size := storageTypes[content.storageClasses[name]].bytes
		if size == 0 {
			return nil, damaged(fmt.Errorf("storage %q is of no known type", name))
		}
		if len(data) < 8 || binary.LittleEndian.Uint64(data) > uint64((len(data)-8)/size) {
			return nil, damaged(errCutOff)
		}
		length := int(binary.LittleEndian.Uint64(data)) * size
		storages[name], data = data[8:][:length], data[8+length:]
	}
	return readStateDict(content.value, func(key string) []byte { return storages[key] })
}
