package kernel

// AffineMap maps each row x of a panel to outⱼ = biasⱼ + Σᵢ weightᵢⱼ·xᵢ.
type AffineMap struct {
	// packed holds, for each tile of outputs, their biases and then their weights for each input.
	packed          []float64
	inputs, outputs int
}

// NewAffineMap returns the map in which output j has bias(j), and weight(i, j) for input i.
func NewAffineMap(inputs, outputs int, bias func(j int) float64, weight func(i, j int) float64) AffineMap {
	m := AffineMap{make([]float64, (inputs+1)*roundUp(outputs, tileSize)), inputs, outputs}
	for j := range outputs {
		column := m.packed[packedOffset(j, inputs):]
		column[0] = bias(j)
		for i := range inputs {
			column[(i+1)*tileSize] = weight(i, j)
		}
	}
	return m
}

// packedOffset returns the index in packed of the bias of output j. Its weights follow at intervals of tileSize.
func packedOffset(j, inputs int) int { return j/tileSize*tileSize*(inputs+1) + j%tileSize }

// Apply sets each row of out to the image of the same row of x.
func (m AffineMap) Apply(out, x Panel) {
	x.mustHaveShape(x.Rows, m.inputs)
	out.mustHaveShape(x.Rows, m.outputs)
	active.applyAffine(out, x, m.packed)
}

func applyAffineGeneric(out, x Panel, packed []float64) {
	for j := range out.Columns {
		weights, sums := packed[packedOffset(j, x.Columns):], out.Column(j)
		for row := 0; row < x.Rows; row += 8 {
			a, b, c, d, e, f, g, h := weights[0], weights[0], weights[0], weights[0], weights[0], weights[0], weights[0], weights[0]
			for i := range x.Columns {
				w, in := weights[(i+1)*tileSize], x.Values[i*x.Stride+row:][:8]
				a, b, c, d, e, f, g, h = a+w*in[0], b+w*in[1], c+w*in[2], d+w*in[3], e+w*in[4], f+w*in[5], g+w*in[6], h+w*in[7]
			}
			*(*[8]float64)(sums[row:]) = [8]float64{a, b, c, d, e, f, g, h}
		}
	}
}

// applyMaxPlus is the affine map in the max-plus semiring: outⱼ = max(biasⱼ, maxᵢ(weightᵢⱼ + xᵢ)).
func applyMaxPlus(out, x Panel, packed []float64) {
	for j := range out.Columns {
		weights, best := packed[packedOffset(j, x.Columns):], out.Column(j)
		for row := range best {
			best[row] = weights[0]
		}
		for i := range x.Columns {
			weight := weights[(i+1)*tileSize]
			for row, value := range x.Column(i) {
				best[row] = max(best[row], weight+value)
			}
		}
	}
}
