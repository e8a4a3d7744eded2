package catalog

import (
	"latentd/internal/apierror"
	"latentd/internal/fields"
	"latentd/internal/linalg"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/info"
	"latentd/internal/models/meanfield"
	"latentd/internal/numeric"
)

// prepareMeanField decodes the options of a fit to distribution, which may be nil, and records any error in set.
func (f *Fit) prepareMeanField(set *fields.Set, distribution *Document) {
	set.Require("distribution")
	if set.Err() != nil {
		return
	}
	options := meanfield.DefaultOptions(info.ToGMM(distribution.Model), distribution.Columns)
	if options.Target == nil {
		set.Fail("distribution", `"distribution" must be a "gaussian" or a "gmm" without lags, not %s`, distribution.describeKind())
		return
	}
	var init *gaussian.Distribution
	var err error
	f.window = 1
	if f.init != nil {
		f.window = f.init.Window
		init, err = alignMeanFieldInit(f.init, distribution)
		set.Check("init", err)
	}
	set.Decode(&options)
	f.trainer, err = meanfield.NewTrainer(options, init)
	set.Record(err)
}

// alignMeanFieldInit returns the marginals of init in the column order of distribution.
func alignMeanFieldInit(init, distribution *Document) (*gaussian.Distribution, error) {
	start := info.ToGMM(init.Model)
	if start == nil || len(start.Weights) > 1 {
		return nil, apierror.InvalidValue(`"init" must be a "gaussian" without lags, not %s`, init.describeKind())
	}
	order, err := info.MatchColumns(newDistribution(init), newDistribution(distribution), "init", "distribution")
	if err != nil {
		return nil, err
	}
	mean, variance := start.Moments(0)
	return &gaussian.Distribution{
		Mean: numeric.Gather(mean, order), Covariance: linalg.NewCovariance(numeric.Gather(variance, order), len(order), true),
	}, nil
}
