package vae

import (
	"encoding/json/v2"

	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/neural"
)

// Decode reads a "vae" document's parameters.
func Decode(document *fields.Set) models.Model {
	scaling := neural.ReadScaling(document)
	document.Require("latent")
	columnCount, latentDim := scaling.ColumnCount(), document.Int("latent", 1, 1, maxLatentDim)
	encoder := neural.ReadLayers(document, "encoder", columnCount, 2*latentDim)
	decoder := neural.ReadLayers(document, "decoder", latentDim, columnCount)
	logNoiseSD := neural.ReadVector(document, "log_noise", columnCount, -neural.MaxWeight, neural.MaxWeight)
	if document.Err() != nil {
		return nil
	}
	m := newModel(columnCount, latentDim, encoder.HiddenSizes(), decoder.HiddenSizes())
	document.Check("decoder", m.layout.CheckSize("use smaller layers"))
	if document.Err() != nil {
		return nil
	}
	m.scaling, m.parameters = scaling, m.layout.NewParameters()
	m.encoder.Import(m.parameters, encoder)
	m.decoder.Import(m.parameters, decoder)
	copy(m.logNoise.Row(m.parameters, 0), logNoiseSD)
	return m
}

// MarshalJSON implements models.Model.
func (m *Model) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Kind   string `json:"kind"`
		Latent int    `json:"latent"`
		neural.Scaling
		LogNoise []float64     `json:"log_noise"`
		Encoder  neural.Layers `json:"encoder"`
		Decoder  neural.Layers `json:"decoder"`
	}{"vae", m.latentDim(), m.scaling, m.logNoise.Row(m.parameters, 0), m.encoder.Export(m.parameters), m.decoder.Export(m.parameters)})
}
