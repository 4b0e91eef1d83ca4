package teach

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// head is a linear classifier, with a row of weights and a bias for each class.
type head struct {
	weights []vector
	biases  vector
}

// fitHead is linear discriminant analysis. It has a closed form, and discounts the directions in which the views of
// one class differ, such as light and shift. Each class counts the same, however many vectors it has.
func fitHead(classes [][]vector) (head, error) {
	width, share := len(classes[0][0]), 1/float64(len(classes))
	means, centre := make([]vector, len(classes)), make(vector, width)
	var deviations vector
	for class, members := range classes {
		means[class] = mean(members)
		floats.AddScaled(centre, share, means[class])
		for _, member := range members {
			deviations = append(deviations, member...)
			deviation := deviations[len(deviations)-width:]
			floats.Sub(deviation, means[class])
			floats.Scale(math.Sqrt(share/float64(len(members))), deviation)
		}
	}
	for _, m := range means {
		floats.Sub(m, centre)
	}
	var within mat.SymDense
	within.SymOuterK(1, mat.NewDense(len(deviations)/width, width, deviations).T())
	shrink(&within, means)

	var factors mat.Cholesky
	if !factors.Factorize(&within) {
		return head{}, errors.New("the base gives features that are not numbers; make it again with `edged quantize`")
	}
	var h head
	for _, m := range means {
		weights := make(vector, width)
		if err := factors.SolveVecTo(mat.NewVecDense(width, weights), mat.NewVecDense(width, m)); err != nil {
			return head{}, err
		}
		h.weights = append(h.weights, weights)
		h.biases = append(h.biases, -floats.Dot(weights, centre)-floats.Dot(weights, m)/2)
	}
	return h, nil
}

// shrink makes up for having fewer examples than features. To each feature's variance within the classes, it adds half
// of its whole variance and half of the average feature's. The result hardly depends on these amounts.
func shrink(within *mat.SymDense, centredMeans []vector) {
	const floor = 1e-9 // for examples that are all one picture
	whole := make(vector, within.SymmetricDim())
	for i := range whole {
		whole[i] = within.At(i, i)
		for _, m := range centredMeans {
			whole[i] += m[i] * m[i] / float64(len(centredMeans))
		}
	}
	average := floats.Sum(whole) / float64(len(whole))
	for i := range whole {
		within.SetSym(i, i, within.At(i, i)+(whole[i]+average)/2+floor)
	}
}

func mean(vectors []vector) vector {
	result := make(vector, len(vectors[0]))
	for _, v := range vectors {
		floats.AddScaled(result, 1/float64(len(vectors)), v)
	}
	return result
}

func (h head) logits(v vector) vector {
	logits := make(vector, len(h.weights))
	for class, weights := range h.weights {
		logits[class] = floats.Dot(weights, v) + h.biases[class]
	}
	return logits
}

// scale changes the confidences, and no answer.
func (h head) scale(factor float64) {
	for _, weights := range h.weights {
		floats.Scale(factor, weights)
	}
	floats.Scale(factor, h.biases)
}

// softmax returns the probabilities of the logits times a factor.
func softmax(factor float64, logits vector) vector {
	result := floats.ScaleTo(make(vector, len(logits)), factor, logits)
	total := floats.LogSumExp(result)
	for i, logit := range result {
		result[i] = math.Exp(logit - total)
	}
	return result
}
