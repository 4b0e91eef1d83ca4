package worker

import (
	"errors"
	"math/bits"
	"slices"
	"time"

	"edged/camera/worker/ffmpeg"
)

const (
	// Packets that no look wants are decoded after all when that would take longestCatchUp, so that a look need not
	// wait longer, or when they span longestBlind, so that damage shows.
	longestCatchUp, longestBlind = 250 * time.Millisecond, 4 * time.Second
	// longestMakingUp is how long the stream may wait for the looks that were put off to have their turns.
	longestMakingUp = 250 * time.Millisecond
	// mostPackets bounds what is kept of a stream with rare key frames, or none.
	mostPackets = 300
)

var (
	errGarbled   = errors.New("the stream is damaged")
	errNoPicture = errors.New("the stream's packets decode to no picture")

	// epoch makes a number of a time, to pass through the decoder.
	epoch = time.Now()
)

// viewer is who looks at a stream's frames.
type viewer interface {
	// patience is how long a look may be put off.
	patience() time.Duration
	// seesChange reports whether the frame would yield a crop. It leaves the frame open.
	seesChange(frame) bool
	// makeUp takes over the frame of a look that was put off, and returns when it has had its turn.
	makeUp(frame)
}

// reel decodes a stream's packets as late as it can, and never those that a key frame makes needless.
//
// In a still scene, it also puts off the looks that shortly precede a key frame. If the first look after it shows
// no change, then nothing has lasted as long as the viewer's patience, and they are dropped. Otherwise they are made up for.
type reel struct {
	decoder *ffmpeg.Decoder
	turn    orientation
	viewer  viewer

	// packets[:sent] have been decoded.
	packets []heldPacket
	sent    int
	// key is the newest key frame's time. The packets before it spanned period, and would take rewinding to decode.
	key               time.Time
	period, rewinding time.Duration
	// whole says that decoding can start anew at the newest key frame, which is among the packets. It cannot in a
	// stream that refreshes the picture strip by strip.
	whole bool
	// costs has how long the latest packets took to decode, without key frames.
	costs []time.Duration
	// damage has a bit for each of the latest frames.
	damage uint8
}

type heldPacket struct {
	ffmpeg.Packet
	captured time.Time
	// owed marks a look that was put off.
	owed bool
}

// add takes over a packet, of which f has the time and any fault. If that is wanted, it returns the newest frame,
// or a skipped one for a look that is put off.
func (r *reel) add(packet ffmpeg.Packet, f frame, wanted bool) frame {
	r.hold(heldPacket{Packet: packet, captured: f.captured})
	if f.missed == nil && time.Since(f.captured)+r.backlog() > maxLag {
		f.missed = errBacklog // A key frame will end it.
	}
	switch {
	case f.missed != nil:
		return f
	case r.mayWait(f.captured):
		r.packets[len(r.packets)-1].owed = wanted
		return f
	case !wanted && !r.mustDecode(f.captured):
		return f
	}
	newest := r.catchUp(wanted)
	if wanted || newest.missed != nil {
		return newest
	}
	newest.close()
	return f
}

// hold gives up, at a key frame, all that has not been decoded. Owed looks keep their packets until the next look.
func (r *reel) hold(p heldPacket) {
	if p.Key {
		r.rewinding = r.cost(len(r.packets))
		// The decoder may still hold the grey frames that precede the first.
		if r.sent < len(r.packets) || r.key.IsZero() {
			r.decoder.Reset()
			r.sent = len(r.packets)
		}
		if !r.whole || !r.owes() {
			r.drop(r.sent)
		}
		r.key, r.period, r.whole = p.captured, p.captured.Sub(r.key), false
	} else if len(r.packets) >= mostPackets && !r.owes() {
		r.drop(max(r.sent, 1))
		r.whole = false
	}
	r.packets = append(r.packets, p)
}

func isOwed(p heldPacket) bool { return p.owed }

func (r *reel) owes() bool { return slices.ContainsFunc(r.packets, isOwed) }

// owesEarlier reports whether looks are owed from before the key frame.
func (r *reel) owesEarlier() bool { return slices.ContainsFunc(r.packets[:r.sent], isOwed) }

func (r *reel) drop(count int) {
	for _, p := range r.packets[:count] {
		p.Close()
	}
	r.packets, r.sent = slices.Delete(r.packets, 0, count), max(r.sent-count, 0)
}

// cost estimates how long so many packets take to decode. The median is blind to a pause of the process.
func (r *reel) cost(packets int) time.Duration {
	if len(r.costs) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(r.costs))[(len(r.costs)-1)/2] * time.Duration(packets)
}

// backlog estimates how long the packets that are not yet decoded would take.
func (r *reel) backlog() time.Duration { return r.cost(len(r.packets) - r.sent) }

// mayWait reports whether the next key frame is due so soon that every look until then could still be made up for in time.
func (r *reel) mayWait(now time.Time) bool {
	untilKey := r.period - now.Sub(r.key)
	switch {
	case !r.whole || r.damage != 0 || untilKey <= 0 || r.owesEarlier():
		return false
	case r.owes():
		return r.viewer.patience() > 0
	}
	return untilKey < min(r.viewer.patience(), maxLag-time.Since(now))-r.rewinding
}

func (r *reel) mustDecode(now time.Time) bool {
	if r.owes() && (!r.owesEarlier() || r.viewer.patience() <= 0) {
		return true
	}
	return !r.whole || r.damage != 0 || r.backlog() > longestCatchUp || now.Sub(r.packets[r.sent].captured) > longestBlind
}

// catchUp decodes all that is held, and returns the newest frame. If that is a look, it settles those that are owed.
func (r *reel) catchUp(isLook bool) frame {
	newest := r.decodeRest()
	if newest.pixels == nil || !r.owes() {
		return newest
	}
	patient := r.viewer.patience() > 0
	if patient && !isLook {
		return newest
	}
	if !patient || r.viewer.seesChange(newest) {
		newest.close()
		r.decoder.Reset()
		r.sent = 0
		newest = r.decodeRest()
	}
	r.drop(slices.IndexFunc(r.packets, func(p heldPacket) bool { return p.captured.Equal(r.key) }))
	return newest
}

// decodeRest makes up for the owed looks on its way. If the viewer is slow, some give way, evenly.
func (r *reel) decodeRest() frame {
	newest, waited := frame{missed: errNoPicture}, time.Duration(0)
	first := r.sent + slices.IndexFunc(r.packets[r.sent:], isOwed)
	for ; r.sent < len(r.packets); r.sent++ {
		p := &r.packets[r.sent]
		newest.close()
		newest = r.decode(*p)
		if p.owed && newest.pixels != nil && time.Since(newest.captured) < maxLag &&
			waited <= longestMakingUp*time.Duration(r.sent-first)/time.Duration(len(r.packets)-first) {
			began := time.Now()
			r.viewer.makeUp(newest)
			newest, waited = frame{missed: errNoPicture}, waited+time.Since(began)
		}
		p.owed = false
	}
	return newest
}

// decode returns the newest frame that a packet lets out of the decoder, which may be an earlier packet's.
func (r *reel) decode(p heldPacket) frame {
	const costsKept = 5
	began := time.Now()
	err := r.decoder.Send(p.Packet, int64(p.captured.Sub(epoch)))
	var newest *ffmpeg.Frame
	for err == nil {
		var next *ffmpeg.Frame
		if next, err = r.decoder.Receive(); next == nil {
			break
		}
		if newest != nil {
			newest.Close()
		}
		newest = next
	}
	if !p.Key {
		r.costs = append(r.costs[max(len(r.costs)-costsKept+1, 0):], time.Since(began))
	}
	return r.frameOf(newest, err)
}

func (r *reel) frameOf(decoded *ffmpeg.Frame, failure error) frame {
	if r.damage <<= 1; failure != nil || decoded != nil && decoded.Damaged() {
		r.damage |= 1
	}
	f := frame{turn: r.turn, missed: errNoPicture}
	if decoded != nil {
		f.captured = epoch.Add(time.Duration(decoded.Tag()))
		r.whole = r.whole || decoded.Intra() && f.captured.Equal(r.key)
		f.pixels, f.missed = videoPicture(decoded)
	}
	// Amid damage, a frame that decodes without complaint is still built on garbage.
	if r.damage&1 != 0 || bits.OnesCount8(r.damage) > 1 {
		return f.miss(errGarbled)
	}
	return f
}

func (r *reel) close() { r.drop(len(r.packets)) }
