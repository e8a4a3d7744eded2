package console

import (
	"context"

	"latentd/internal/store"
)

type datasetsPage struct {
	pageLayout
	Datasets []storedDataset
	// NextPage is empty on the last page.
	NextPage string
	List     call
}

type storedDataset struct {
	store.Dataset
	Delete call
}

func (r PageRequest) buildDatasetsPage(ctx context.Context) (*datasetsPage, error) {
	page := &datasetsPage{pageLayout: pageLayout{"Datasets", "datasets"}, List: r.newGetCall("/v1/datasets")}
	stored, next, err := r.Store.ListDatasetsWithoutColumns(ctx, r.readNamePage())
	page.NextPage = linkNextPage("/console/datasets", next)
	for _, dataset := range stored {
		page.Datasets = append(page.Datasets, storedDataset{dataset, r.newDeleteCall("/v1/datasets/" + dataset.Name)})
	}
	return page, err
}
