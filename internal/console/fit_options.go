package console

import (
	"slices"
	"strings"

	"latentd/internal/catalog"
	"latentd/internal/fields"
)

// fitOptions lists the fields of the fit form that depend on the kind. A kind's other options are entered as JSON.
var fitOptions = []option{
	option{Name: "components", Label: "Components", Default: "automatic"}.withMetadata(),
	option{Name: "states", Label: "States", Default: "automatic"}.withMetadata(),
	option{Name: "emission", Label: "Emission", Default: "by the data"}.withMetadata(),
	option{Name: "covariance_type", Label: "Covariance", Default: "full"}.withMetadata(),
	option{Name: "target", Label: "Target", Default: "choose a column", Type: columnOption}.withMetadata(),
	option{Name: "basis", Label: "Basis", Default: "linear"}.withMetadata(),
	option{Name: "degree", Label: "Degree", Default: "if polynomial"}.withMetadata(),
	option{Name: "epochs", Label: "Epochs", Default: "automatic"}.withMetadata(),
	sequenceColumnOption,
	option{Name: "label_column", Label: "Label column", Default: "none", Type: columnOption}.withMetadata(),
	option{Name: "weight_column", Label: "Weight column", Default: "none", Type: columnOption}.withMetadata(),
	option{Name: "lags", Label: "Lags", Default: "0"}.withMetadata(),
	option{Name: "window", Label: "Window", Default: "1"}.withMetadata(),
}

// withMetadata returns o with the kinds that accept it, and the non-default choices that all of those kinds allow.
func (o option) withMetadata() option {
	var kindNames []string
	for _, kind := range catalog.DescribeKinds() {
		index := slices.IndexFunc(kind.Options, func(item fields.Option) bool {
			return item.Name == o.Name && (!item.IsAdvanced || o.Type == columnOption)
		})
		if index >= 0 {
			allowed := kind.Options[index].Choices
			if kindNames == nil {
				o.Choices = slices.Clone(allowed)
			}
			o.Choices = slices.DeleteFunc(o.Choices, func(choice string) bool { return choice == o.Default || !slices.Contains(allowed, choice) })
		}
		isHistoryOption := o.Name == "window" || (o.Name == "lags" && kind.Input.AllowsLags)
		if index >= 0 || (isHistoryOption && kind.AcceptsHistoryOptions()) || (o.Name == "weight_column" && kind.Input.AllowsWeights) {
			kindNames = append(kindNames, kind.Name)
		}
	}
	o.Kinds = strings.Join(kindNames, " ")
	return o
}
