package regression

import (
	"math"
	"strings"
	"testing"

	"latentd/internal/dataset"
	"latentd/internal/models"
	. "latentd/internal/models/modeltest"
)

func TestDecodeMinimalDocuments(t *testing.T) {
	data := &dataset.Data{Values: [][]float64{{2}, {3}}}
	for parameters, want := range map[string]float64{
		`"coefficients":[10,1]`: 24,
		`"basis":"polynomial","degree":2,"coefficients":[0,1,0,10]`:                       95,
		`"basis":"gaussian","width":2,"coefficients":[5],"relevance_vectors":[[0,1]]`:     1 + 5*math.Exp(-1),
		`"basis":"gaussian","width":[2,1],"coefficients":[5],"relevance_vectors":[[0,1]]`: 1 + 5*math.Exp(-2.5),
	} {
		t.Run(parameters, func(t *testing.T) {
			model := decodeModel(t, `{"intercept":1,"noise_precision":4,%s}`, parameters)
			mean, sd := predictData(t, decodeModel(t, "%s", Must(model.MarshalJSON())), data)
			AssertAllNear(t, parameters, []float64{mean[0], sd[0]}, []float64{want, 0.5}, 1e-14)
		})
	}
}

func TestDocumentRoundTripIsExact(t *testing.T) {
	data := generateData(1, 100, 3, 0.5, sparseSignal)
	for _, basis := range basisOptions {
		model, _ := Fit(t.Context(), t, newTestTrainer, nil, data, `{"target":3,"method":"evidence"%s}`, basis)
		text := Must(model.MarshalJSON())
		decoded := decodeModel(t, "%s", text)
		AssertAllNear(t, basis, scoreData(t, decoded, data), scoreData(t, model.(*Model), data), 0)
		if string(Must(decoded.MarshalJSON())) != string(text) {
			t.Errorf("%s: the text changed", basis)
		}
	}
}

func TestDecodeRejectsInvalidDocuments(t *testing.T) {
	const posterior = `"coefficients":[1,0],"posterior":{"term_means":[0],`
	for parameters, pointer := range map[string]string{
		`"coefficients":[]`: "/coefficients",
		`"coefficients":[1,2,3],"basis":"polynomial","degree":2`:                                                    "/coefficients",
		`"coefficients":[1],"basis":"polynomial","degree":1,"scaled":{"origin":[0],"scale":[2],"coefficients":[1]}`: "/coefficients",
		`"coefficients":[1],"basis":"polynomial","degree":1,"scaled":{"coefficients":[1]}`:                          "/scaled/scale",
		`"coefficients":[1],"basis":"gaussian","width":1,"relevance_vectors":[[0],[1]]`:                             "/relevance_vectors",
		`"coefficients":[1],"basis":"gaussian","width":[1,2],"relevance_vectors":[[0]]`:                             "/width",
		`"coefficients":[1],"basis":"gaussian","relevance_vectors":[[0]]`:                                           "/width",
		`"coefficients":[1],"target":"y","columns":["a","b"]`:                                                       "/target",
		`"coefficients":[1],"target":2`:                                                                             "/target",
		posterior + `"terms":[1],"covariance_root":[[1]]}`:                                                          "/posterior/terms",
		posterior + `"terms":[0,1],"covariance_root":[[1]]}`:                                                        "/posterior/term_means",
		posterior + `"terms":[0],"covariance_root":[[1,2]]}`:                                                        "/posterior/covariance_root",
		posterior + `"terms":[0],"covariance_root":["AAAA"]}`:                                                       "/posterior/covariance_root/0",
		posterior + `"terms":[0],"covariance_root":["//////////8="]}`:                                               "/posterior/covariance_root",
	} {
		t.Run(pointer[1:], func(t *testing.T) {
			set := Fields(t, `{"noise_precision":1,%s}`, parameters)
			Decode(set)
			AssertErrorAt(t, set.Done(), pointer)
		})
	}
}

func TestTrainerRejectsInvalidInput(t *testing.T) {
	data := &dataset.Data{Values: [][]float64{{1, 2, 3}, {2, 4, 7}}, Columns: []string{"x", "y"}}
	validate := func(options string, data *dataset.Data) error {
		set := Fields(t, "{%s}", options)
		trainer := newTestTrainer(set, nil)
		if err := set.Done(); err != nil {
			return err
		}
		return trainer.Check(data)
	}
	for options, pointer := range map[string]string{
		``: "/target", `"target":"z"`: "/target", `"target":[]`: "/target", `"target":[1,2]`: "/target", `"target":{}`: "/target",
		`"target":[1,2,1e200]`: "/target/2", `"target":[0,1e-200,0]`: "/target",
		`"target":"y","basis":"polynomial"`: "/degree", `"target":"y","degree":2`: "/degree",
		`"target":"y","basis":"gaussian","width":0`: "/width", `"target":"y","basis":"gaussian","width":[1,2]`: "/width",
		`"target":"y","prior":{"b":0}`: "/prior/b", `"target":"y","method":"least-squares","prior":{}`: "/prior",
	} {
		t.Run(options, func(t *testing.T) {
			AssertErrorAt(t, validate(options, data), pointer)
		})
	}
	AssertErrorAt(t, validate(`"target":"y"`, data.Slice(dataset.Span{To: 1})), "/data")
	AssertErrorAt(t, validate(`"target":0`, &dataset.Data{Values: data.Values[:1]}), "/target")
}

func TestOverflowIsNeverNaN(t *testing.T) {
	model := decodeModel(t, `{"basis":"polynomial","degree":3,"coefficients":[1,-1,1],"noise_precision":1,"target":1}`)
	data := &dataset.Data{Values: [][]float64{{1e300}, {1}}}
	AssertNear(t, "the log density", scoreData(t, model, data)[0], math.Inf(-1), 0)
	if _, err := model.Predict(t.Context(), data, models.InferenceOptions{}); err == nil || !strings.Contains(err.Error(), "overflows") {
		t.Errorf("got %v", err)
	}
}
