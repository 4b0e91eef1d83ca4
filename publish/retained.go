package publish

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"edged/internal/wake"
)

// Announced is what a device may have left with a broker and Home Assistant. Kept across a restart,
// it lets the device clear what has been removed in the meantime.
type Announced struct {
	Topics []string `json:"topics"`
	// Components has each entity's platform.
	Components map[string]string `json:"components"`
}

// retained is the present value of each retained topic. Only that is ever sent, so an old state cannot win.
type retained struct {
	topics   Topics
	changed  chan struct{}
	remember func(Announced)

	mu sync.Mutex
	// values has an empty payload for a topic that is yet to be cleared.
	values map[string]string
	// entities is nil without Home Assistant. removed has the platforms of those that it has yet to forget.
	entities *discovery
	removed  map[string]string
}

func newRetained(topics Topics, before Announced, remember func(Announced)) *retained {
	r := &retained{topics: topics, changed: make(chan struct{}, 1), remember: remember, values: map[string]string{}, removed: map[string]string{}}
	r.sweep(before)
	return r
}

// edit wakes the connection afterwards.
func (r *retained) edit(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	wake.Up(r.changed)
}

func (r *retained) set(values map[string]string) { r.edit(func() { maps.Copy(r.values, values) }) }

// keepOnly has all other topics and entities cleared.
func (r *retained) keepOnly(topics []string, entities *discovery) {
	r.edit(func() {
		before := r.announced()
		maps.DeleteFunc(r.values, func(topic, _ string) bool { return !slices.Contains(topics, topic) })
		if r.entities = entities; entities != nil {
			r.values[r.topics.discovery()] = encode(*entities)
		}
		clear(r.removed)
		r.markStale(before)
		r.remember(r.announced())
	})
}

// sweep has those cleared that are not in use.
func (r *retained) sweep(found Announced) { r.edit(func() { r.markStale(found) }) }

func (r *retained) markStale(found Announced) {
	for _, topic := range found.Topics {
		if _, known := r.values[topic]; !known {
			r.values[topic] = ""
		}
	}
	for key, platform := range found.Components {
		if r.entities == nil || r.entities.Components[key].Platform == "" {
			r.removed[key] = platform
		}
	}
}

func (r *retained) announced() Announced {
	a := Announced{Topics: slices.Sorted(maps.Keys(r.values)), Components: maps.Clone(r.removed)}
	if r.entities != nil {
		maps.Copy(a.Components, platforms(*r.entities))
	}
	return a
}

func platforms(d discovery) map[string]string {
	found := map[string]string{}
	for key, c := range d.Components {
		found[key] = c.Platform
	}
	return found
}

// pending is what a connection has to send. done is to be called once the broker has all of it.
func (r *retained) pending(sent map[string]string) (messages []message, done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	send := func(topic, payload string) {
		if old, known := sent[topic]; !known || old != payload || payload == "" {
			messages, sent[topic] = append(messages, message{topic, []byte(payload), 1, true}), payload
		}
	}
	removed := maps.Clone(r.removed)
	if r.entities != nil {
		if topic := r.topics.discovery(); len(removed) > 0 || sent[topic] != r.values[topic] {
			clear(sent) // An entity that has changed reads its state anew only from a new message.
			if len(removed) > 0 {
				send(topic, encode(r.entities.without(removed)))
			}
			send(topic, r.values[topic])
		}
	}
	var cleared []string
	for _, topic := range slices.Sorted(maps.Keys(r.values)) {
		if send(topic, r.values[topic]); r.values[topic] == "" {
			cleared = append(cleared, topic)
		}
	}
	return messages, func() { r.forget(cleared, removed) }
}

func (r *retained) forget(topics []string, components map[string]string) {
	if len(topics)+len(components) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.values, func(topic, payload string) bool { return payload == "" && slices.Contains(topics, topic) })
	maps.DeleteFunc(r.removed, func(key, _ string) bool { return components[key] != "" })
	r.remember(r.announced())
}

// without returns the message that removes entities.
func (d discovery) without(removed map[string]string) discovery {
	d.Components = maps.Clone(d.Components)
	for key, platform := range removed {
		d.Components[key] = component{Platform: platform}
	}
	return d
}

func encode[T any](value T) string {
	payload, _ := json.Marshal(value) // Fails only for NaN, which classifiers refuse.
	return string(payload)
}
