package quantize

import (
	"slices"

	"edged/models"
)

// sets is a union-find over the numbers from zero.
type sets []int

func (s *sets) add() int {
	*s = append(*s, len(*s))
	return len(*s) - 1
}

func (s sets) find(i int) int {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

func (s sets) join(a, b int) { s[s.find(a)] = s.find(b) }

// group is activations that must have one int8 scale, since operations only move values between them.
type group struct {
	members []*models.Tensor
	// sources are the members whose values are computed.
	sources []*models.Tensor
	// depth is how far into the network the group begins, from 0 to 1.
	depth float64
}

func moves(op *models.Op) bool {
	return op.Kind == models.Pad || op.Kind == models.MaxPool || op.Kind == models.Concat
}

// operands returns the inputs that are activations.
func operands(op *models.Op) []*models.Tensor {
	return slices.DeleteFunc(slices.Clone(op.Inputs), func(t *models.Tensor) bool { return t.Data != nil })
}

// staysFloat returns the activations from the global pool on, and the logits, which no range may clip or tie.
func staysFloat(g *models.Graph) map[*models.Tensor]bool {
	float := map[*models.Tensor]bool{g.Outputs[0]: true}
	for _, op := range g.Ops {
		if op.Kind == models.Mean || slices.ContainsFunc(op.Inputs, func(t *models.Tensor) bool { return float[t] }) {
			float[op.Output] = true
		}
	}
	return float
}

// scaleGroups returns the groups of all activations that become int8. The input is the first source of the first.
func scaleGroups(g *models.Graph) (groups []*group) {
	var joined sets
	index, float := map[*models.Tensor]int{g.Input: joined.add()}, staysFloat(g)
	for _, op := range g.Ops {
		if index[op.Output] = joined.add(); moves(op) {
			for _, x := range operands(op) {
				joined.join(index[op.Output], index[x])
			}
		}
	}
	groups = []*group{{members: []*models.Tensor{g.Input}, sources: []*models.Tensor{g.Input}}}
	bySet := map[int]*group{joined.find(0): groups[0]}
	for i, op := range g.Ops {
		if float[op.Output] {
			continue
		}
		set := joined.find(index[op.Output])
		if bySet[set] == nil {
			bySet[set] = &group{depth: float64(i) / float64(len(g.Ops))}
			groups = append(groups, bySet[set])
		}
		if bySet[set].members = append(bySet[set].members, op.Output); !moves(op) {
			bySet[set].sources = append(bySet[set].sources, op.Output)
		}
	}
	return groups
}

// hiddenTerms returns the activations that only go into a sum that a ReLU follows, each with the sum's other term.
func hiddenTerms(g *models.Graph) map[*models.Tensor]*models.Tensor {
	others, uses := map[*models.Tensor]*models.Tensor{}, g.Uses()
	for _, op := range g.Ops {
		for i, term := range op.Inputs {
			if op.Kind == models.Add && op.ReLU && uses[term] == 1 {
				others[term] = op.Inputs[1-i]
			}
		}
	}
	return others
}

// raiseHiddenTerms lifts each such term to where it just cancels the other. Below that the ReLU gives zero
// however low it is, so its range need not go there.
func (a activations) raiseHiddenTerms(g *models.Graph, others map[*models.Tensor]*models.Tensor) {
	for _, op := range g.Ops {
		if other := others[op.Output]; other != nil {
			term := a[op.Output]
			for i, value := range a[other] {
				term[i] = max(term[i], min(-value, 0))
			}
		}
	}
}
