package models

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The card is JSON in the .tflite metadata entry of this name.
const cardEntry = "edged"

// Format 2 added HasUnknown. A model without it is written as format 1, which older programs read.
const firstFormat, newestFormat = 1, 2

// Card is what a model says about itself: how to feed it and what its outputs mean.
type Card struct {
	Origin string   `json:"origin"`
	Recipe Recipe   `json:"recipe"`
	Labels []string `json:"labels"`
	// HasUnknown says that one more logit follows those of the labels, for a picture that is none of them.
	HasUnknown bool `json:"has_unknown,omitempty"`
}

// Logits returns the length of the model's output.
func (c Card) Logits() int {
	if c.HasUnknown {
		return len(c.Labels) + 1
	}
	return len(c.Labels)
}

// Recipe turns a picture into a model's input: (RGB / 255 - Mean) / Std, at the input tensor's size.
type Recipe struct {
	Mean [3]float32 `json:"mean"`
	Std  [3]float32 `json:"std"`
	Fit  Fit        `json:"fit"`
}

// Fit says how a photo takes a model's shape. The zero value stretches it.
type Fit struct {
	// Crop, if set, keeps this fraction of the largest centred box of the model's shape.
	Crop float64
	// Pad keeps the whole photo and its shape, between black bars.
	Pad bool
}

// MarshalText writes stretch, pad or crop:FRACTION.
func (f Fit) MarshalText() ([]byte, error) {
	switch {
	case f.Pad:
		return []byte("pad"), nil
	case f.Crop > 0:
		return fmt.Appendf(nil, "crop:%g", f.Crop), nil
	}
	return []byte("stretch"), nil
}

// UnmarshalText reads what MarshalText writes.
func (f *Fit) UnmarshalText(text []byte) error {
	name := string(text)
	if name == "stretch" || name == "pad" {
		*f = Fit{Pad: name == "pad"}
		return nil
	}
	number, isCrop := strings.CutPrefix(name, "crop:")
	if fraction, err := strconv.ParseFloat(number, 64); isCrop && err == nil && fraction >= 0.1 && fraction <= 1 {
		*f = Fit{Crop: fraction}
		return nil
	}
	return fmt.Errorf("%q is not a fit: use stretch, pad, or crop:F with F from 0.1 to 1, such as crop:0.875", name)
}

type storedCard struct {
	Version int `json:"version"`
	Card
}

func encodeCard(card Card) ([]byte, error) {
	stored := storedCard{Version: firstFormat, Card: card}
	if card.HasUnknown {
		stored.Version = newestFormat
	}
	return json.Marshal(stored)
}

func decodeCard(data []byte) (Card, error) {
	var stored storedCard
	err := json.Unmarshal(data, &stored)
	if stored.Version > newestFormat {
		return Card{}, fmt.Errorf("its format is version %d, and this edged reads up to %d: upgrade edged", stored.Version, newestFormat)
	}
	if err != nil {
		return Card{}, fmt.Errorf("%w: its labels and recipe are unreadable: %w", errDamaged, err)
	}
	return stored.Card, stored.Recipe.Check()
}

// Check refuses a recipe that no picture could go through.
func (r Recipe) Check() error {
	if min(r.Std[0], r.Std[1], r.Std[2]) > 0 {
		return nil
	}
	return errors.New("the input recipe's three deviations must each be above 0")
}

// Normalize returns the model's input for one byte of a picture. Channel 0 is red.
func (r Recipe) Normalize(channel int, level byte) float32 {
	return (float32(level)/255 - r.Mean[channel]) / r.Std[channel]
}
