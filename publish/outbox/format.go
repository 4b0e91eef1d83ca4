package outbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strconv"

	"edged/internal/api"
)

// Every file of an outbox is lines of "CRC SEQ SENT JSON". A segment has a header, whose SEQ is 0, and then
// an event on each line. SENT is how far the broker had acknowledged, which counts if the head is lost.
const formatVersion = 1

// header begins a segment. It has each zone's last event before it, which so outlives the segment that held it.
type header struct {
	Version int         `json:"version"`
	Latest  []api.Event `json:"latest"`
}

// head is the one line of the file "head", whose SEQ is the last event that was stored in full. It is written in
// place, within one sector. Without it, a segment that was cut off would pass for one that is whole.
type head struct {
	Version int    `json:"version"`
	Epoch   string `json:"epoch"`
	// GaplessFrom is the seq from which none is known to be missing.
	GaplessFrom uint64 `json:"gapless_from"`
	Dropped     uint64 `json:"dropped"`
}

type line struct {
	seq, sent uint64
	json      []byte
}

func newLine[T header | head | api.Event](seq, sent uint64, value T) line {
	encoded, _ := json.Marshal(value) // Fails only for NaN, which classifiers refuse.
	return line{seq, sent, encoded}
}

func (l line) appendTo(data []byte) []byte {
	body := fmt.Appendf(nil, "%d %d %s", l.seq, l.sent, l.json)
	return fmt.Appendf(data, "%08x %s\n", crc32.ChecksumIEEE(body), body)
}

func parseLine(text []byte) (l line, intact bool) {
	text, ended := bytes.CutSuffix(text, []byte("\n"))
	// Zeroed pages swallow line ends, and would take the next line with them.
	fields := bytes.SplitN(text[bytes.LastIndexByte(text, 0)+1:], []byte(" "), 4)
	if !ended || len(fields) != 4 || len(fields[0]) != 8 {
		return l, false
	}
	sum, _ := strconv.ParseUint(string(fields[0]), 16, 32)
	l.seq, _ = strconv.ParseUint(string(fields[1]), 10, 64)
	l.sent, _ = strconv.ParseUint(string(fields[2]), 10, 64)
	l.json = fields[3]
	body := text[len(text)-len(fields[1])-len(fields[2])-len(fields[3])-2:]
	return l, uint32(sum) == crc32.ChecksumIEEE(body)
}

// parseLines returns the intact lines, and how many of them, in how many bytes, come before any damage.
func parseLines(data []byte) (lines []line, clean, cleanBytes int) {
	damaged := false
	for text := range bytes.Lines(data) {
		l, intact := parseLine(text)
		if intact {
			lines = append(lines, l)
		}
		if damaged = damaged || !intact || bytes.IndexByte(text, 0) >= 0; !damaged {
			clean, cleanBytes = clean+1, cleanBytes+len(text)
		}
	}
	return lines, clean, cleanBytes
}
