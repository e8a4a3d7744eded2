package models

import (
	"slices"
	"time"

	"latentd/internal/apierror"
)

// FitOptions holds the options that every kind of fit accepts. The options struct of each kind embeds it.
//
// The struct tags give each option's name and range, which fields.Set.Decode enforces. A kind's Validate method checks
// the rules that involve several options or the initial model.
type FitOptions struct {
	TimeLimit time.Duration `option:"time_limit"`
	Seed      uint64        `option:"seed"`
	// Window is the number of adjacent rows that a score averages. The catalog sets it.
	Window int
	// Explicit names the options that the request gave, as opposed to those left at their defaults.
	Explicit []string
}

// FitOptionsHolder is a pointer to a struct that embeds FitOptions.
type FitOptionsHolder interface{ Common() *FitOptions }

// DefaultFitOptions returns the defaults.
func DefaultFitOptions() FitOptions { return FitOptions{TimeLimit: time.Hour, Window: 1} }

// Common implements FitOptionsHolder.
func (o *FitOptions) Common() *FitOptions { return o }

// IsExplicit reports whether the request gave the named option.
func (o FitOptions) IsExplicit(name string) bool { return slices.Contains(o.Explicit, name) }

// RejectIf returns an error if condition holds and one of names is explicit. reason completes "… does not apply".
func (o FitOptions) RejectIf(condition bool, reason string, names ...string) error {
	if i := slices.IndexFunc(names, o.IsExplicit); condition && i >= 0 {
		return apierror.InvalidField(names[i], "%q does not apply %s", names[i], reason)
	}
	return nil
}

// A CallConfigurer is a Model that accepts model-specific options on some operations.
type CallConfigurer interface {
	// NewCallOptions returns the default options of the named operation, or nil if it has none.
	NewCallOptions(operation string) CallOptions
}

// CallOptions is a pointer to a struct with option tags, into which the catalog decodes a request.
type CallOptions interface {
	// Apply validates the options and returns the model that performs the operation with them.
	Apply() (Model, error)
}

// ColumnName is an option that gives the name of a column, or the index of an unnamed one.
type ColumnName string
