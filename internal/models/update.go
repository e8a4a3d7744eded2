package models

// An Updater is a Trainer that can continue a fitted model from new rows alone.
type Updater interface {
	// NewUpdateTrainer returns a trainer whose fits treat previous as the summary of earlier rows with a total weight of
	// previousWeight. previous has the trainer's kind and, if that kind takes an initial model, is the trainer's.
	NewUpdateTrainer(previous Model, previousWeight float64) (Trainer, error)
}
