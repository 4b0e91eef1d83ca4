package infer

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"edged/models"
)

// Hints are what the user knows of someone else's model. They win over what it says itself.
// A model that edged wrote passes them over.
type Hints struct {
	// Labels is the path of a label file.
	Labels string
	Range  InputRange
}

// InputRange says which numbers a model takes for black and white. Its zero value is unknown.
type InputRange struct{ recipe models.Recipe }

var imageNet = models.Recipe{Mean: [3]float32{0.485, 0.456, 0.406}, Std: [3]float32{0.229, 0.224, 0.225}}

// UnmarshalText reads LOW..HIGH, or imagenet.
func (r *InputRange) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "imagenet") {
		r.recipe = imageNet
		return nil
	}
	lowText, highText, _ := strings.Cut(string(text), "..")
	low, lowErr := strconv.ParseFloat(strings.TrimSpace(lowText), 32)
	high, highErr := strconv.ParseFloat(strings.TrimSpace(highText), 32)
	if lowErr != nil || highErr != nil || !(high > low) || math.IsInf(high-low, 0) || strings.Contains(string(text), "...") {
		return fmt.Errorf("%q is not an input range: use %s", text, rangeExamples)
	}
	r.recipe = recipeFor(low, high)
	return nil
}

const rangeExamples = "0..1, -1..1 or 0..255, or imagenet for PyTorch's usual mean and deviation"

// recipeFor maps black to low and white to high.
func recipeFor(low, high float64) models.Recipe {
	mean, std := float32(-low/(high-low)), float32(1/(high-low))
	return models.Recipe{Mean: [3]float32{mean, mean, mean}, Std: [3]float32{std, std, std}}
}

// fillingRecipe maps black and white to the ends of a quantized input.
func fillingRecipe(input *models.Tensor) models.Recipe {
	if input.Type == models.Float32 {
		return recipeFor(0, 1)
	}
	least, most := limits(input.Type)
	scale := float64(input.Scales[0])
	return recipeFor(scale*float64(least-input.ZeroPoint), scale*float64(most-input.ZeroPoint))
}

// isUsual reports a range that models are trained on. Any other, such as ImageNet's, may differ between
// channels, which an input's one scale cannot show.
func isUsual(r models.Recipe) bool {
	return isNear(r, recipeFor(0, 1)) || isNear(r, recipeFor(-1, 1)) || isNear(r, recipeFor(0, 255)) || isNear(r, recipeFor(-128, 127))
}

// isNear allows for a hundredth of the range.
func isNear(a, b models.Recipe) bool {
	for channel := range a.Std {
		for _, level := range []byte{0, math.MaxUint8} {
			if !(math.Abs(float64((a.Normalize(channel, level)-b.Normalize(channel, level))*a.Std[channel])) <= 0.01) {
				return false
			}
		}
	}
	return true
}
