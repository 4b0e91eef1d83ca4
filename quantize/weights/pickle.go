package weights

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/types"
)

// maxOpcodes bounds the objects that a pickle can make. A ResNet-152 with its optimizer has under 100,000.
const maxOpcodes = 4 << 20

var errCutOff = errors.New("it ends too early")

type unpickled struct {
	value  any
	length int
	// storageClasses has the class of each storage that it refers to, by key.
	storageClasses map[string]string
}

// storage is PyTorch's reference to a block of numbers outside the pickle.
type storage struct{ class, key string }

// unpickle reads the pickle at the start of data. Classes become inert objects.
func unpickle(data []byte) (result unpickled, err error) {
	if result.length, err = measurePickle(data); err != nil {
		return result, err
	}
	result.storageClasses = map[string]string{}
	// The library indexes and hashes what a file gives it without looking.
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("its pickle is malformed: %v", failure)
		}
	}()
	u := pickle.NewUnpickler(bytes.NewReader(data[:result.length]))
	u.FindClass = func(module, name string) (any, error) { return &object{class: module + "." + name}, nil }
	u.PersistentLoad = func(id any) (any, error) {
		// A storage is ("storage", class, key, device, length), in old files with a view that is long out of use.
		fields := items(id)
		if len(fields) < 5 || fields[0] != "storage" || len(fields) > 5 && fields[5] != nil {
			return &object{}, nil
		}
		class, isClass := fields[1].(*object)
		key, isText := fields[2].(string)
		if !isClass || !isText {
			return nil, errors.New("a storage has no type or key")
		}
		result.storageClasses[key] = class.class
		return storage{class.class, key}, nil
	}
	if result.value, err = u.Load(); err != nil {
		return result, fmt.Errorf("its pickle is malformed: %.100s", err.Error())
	}
	return result, nil
}

// The opcodes that have an argument, by its form, as Python's pickletools lists them.
var (
	fixedBytes  = map[byte]int{'K': 1, 'h': 1, 'q': 1, 0x80: 1, 0x82: 1, 'M': 2, 0x83: 2, 'J': 4, 'j': 4, 'r': 4, 0x84: 4, 'G': 8}
	lengthBytes = map[byte]int{'U': 1, 'C': 1, 0x8a: 1, 0x8c: 1, 'T': 4, 'X': 4, 'B': 4, 0x8d: 8, 0x8e: 8, 0x96: 8, opFrame: 8}
)

const (
	opStop, opGlobal, opFrame = '.', 'c', 0x95
	// Text forms, which torch.save does not write, and integers of over 2,000 bits.
	refusedOpcodes = "FILPSVgip\x8b"
)

// measurePickle returns the pickle's length, once it has seen that every length inside it is backed by bytes:
// the library allocates them unchecked.
func measurePickle(data []byte) (int, error) {
	at, frameEnd := 0, 0
	for range maxOpcodes {
		if at >= len(data) {
			return 0, errCutOff
		}
		start, opcode := at, data[at]
		at += 1 + fixedBytes[opcode]
		switch size := lengthBytes[opcode]; {
		case opcode == opStop && at >= frameEnd:
			return at, nil
		case opcode == opStop, strings.IndexByte(refusedOpcodes, opcode) >= 0, opcode == opFrame && start < frameEnd:
			return 0, fmt.Errorf("its pickle has the opcode %#x out of place", opcode)
		case opcode == opGlobal:
			at += bytes.IndexByte(data[at:], '\n') + 1
			at += bytes.IndexByte(data[at:], '\n') + 1
		case size > 0:
			length, ok := readLength(data[at:], size)
			if !ok {
				return 0, errCutOff
			}
			if at += size; opcode == opFrame {
				frameEnd = at + length
				continue
			}
			at += length
		}
		if start < frameEnd && at > frameEnd {
			return 0, errCutOff
		}
	}
	return 0, errors.New("its pickle is too large for a checkpoint's")
}

// readLength reads a little-endian number of size bytes, and reports whether that many bytes follow it.
func readLength(data []byte, size int) (length int, ok bool) {
	if len(data) < size {
		return 0, false
	}
	for i := size - 1; i >= 0; i-- {
		if length = length<<8 | int(data[i]); length > len(data)-size {
			return 0, false
		}
	}
	return length, true
}

// object stands for any Python class, function or instance. It records how it was called, and does nothing.
type object struct {
	class     string
	arguments []any
	// Dict has the items of a subclass of dict.
	types.Dict
}

func (o *object) Call(arguments ...any) (any, error) {
	return &object{class: o.class, arguments: arguments}, nil
}
func (o *object) PyNew(arguments ...any) (any, error) { return o.Call(arguments...) }
func (*object) PySetState(any) error                  { return nil }
func (*object) Append(any)                            {}

// items returns the elements of a tuple or list.
func items(value any) []any {
	switch value := value.(type) {
	case *types.Tuple:
		return *value
	case *types.List:
		return *value
	}
	return nil
}

// entries returns what any kind of dict has under keys that are text.
func entries(value any) map[string]any {
	var pairs types.Dict
	switch value := value.(type) {
	case *types.Dict:
		pairs = *value
	case *object:
		pairs = value.Dict
	case *types.OrderedDict:
		for key, entry := range value.Map {
			pairs.Set(key, entry.Value)
		}
	}
	result := map[string]any{}
	for _, pair := range pairs {
		if key, isText := pair.Key.(string); isText {
			result[key] = pair.Value
		}
	}
	return result
}
